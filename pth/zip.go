package pth

import (
	"hash/crc32"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// The members of a checkpoint's folder, besides its storages.
const (
	pickleName    = "data.pkl"
	orderName     = "byteorder"
	constantsName = "constants.pkl" // of TorchScript
)

func isPickle(e zipfile.Entry) bool { return path.Base(e.Name) == pickleName }

// isPackage reports whether a member marks an archive of torch.package.
func isPackage(e zipfile.Entry) bool { return strings.HasSuffix(e.Name, "/.data/extern_modules") }

// checkpoint is a zip archive being read.
type checkpoint struct {
	*zipfile.Archive
	loader   *unpickle.Loader
	folder   string // with its slash, or empty
	order    dtype.Order
	isScript bool // a TorchScript archive
}

func readZip(l *unpickle.Loader, in *source.Source) (any, error) {
	archive, err := zipfile.Read(in)
	if err != nil {
		return nil, err
	}
	switch {
	case slices.ContainsFunc(archive.Entries, isPackage):
		return nil, fault.Unsupported("this is an archive of torch.package, which is not read; " +
			"in Python, load it with torch.package.PackageImporter and save its state_dict with torch.save")
	case slices.ContainsFunc(archive.Entries, isExport):
		in.Scope().Origin.PassOver("its exported graph")
		return readExport(in, archive)
	}
	c := &checkpoint{Archive: archive, loader: l}
	c.folder, err = findFolder(archive)
	if err != nil {
		return nil, err
	}
	if err := c.Prefetch(c.Find(c.folder+pickleName), c.Find(c.folder+orderName)); err != nil {
		return nil, err
	}
	defer c.Prefetch() //nolint:errcheck // it reads nothing
	if err := c.readOrder(); err != nil {
		return nil, err
	}
	constants, err := c.findOptional(constantsName)
	if err != nil {
		return nil, err
	}
	c.isScript = constants != nil
	c.notePassedOver()
	root, err := c.unpickle(c.Find(c.folder+pickleName), "data/")
	if err != nil || !c.isScript {
		return root, err
	}
	captured, err := c.unpickle(constants, "constants/")
	return withConstants(root, captured), err
}

// ownMembers are those of torch.save's members that are neither the pickle nor a storage.
var ownMembers = []string{orderName, "version", ".format_version", ".storage_alignment", ".data/version", ".data/serialization_id"}

// notePassedOver records members that the load skips, so that a save over the file does not drop them unnoticed.
func (c *checkpoint) notePassedOver() {
	from := c.loader.Scope().Origin
	if c.isScript {
		from.PassOver("its TorchScript code")
		return
	}
	for _, e := range c.Entries {
		name, inside := strings.CutPrefix(e.Name, c.folder)
		if !inside || name != pickleName && !strings.HasPrefix(name, "data/") && !slices.Contains(ownMembers, name) {
			from.PassOver("its member " + fault.Quote(e.Name))
			return
		}
	}
}

// findFolder returns the folder of the shallowest data.pkl, since zipping a checkpoint again can add a level or drop one.
func findFolder(archive *zipfile.Archive) (string, error) {
	var found []string
	for _, e := range archive.Entries {
		if isPickle(e) {
			found = append(found, strings.TrimSuffix(e.Name, pickleName))
		}
	}
	depth := func(folder string) int { return strings.Count(folder, "/") }
	slices.SortStableFunc(found, func(a, b string) int { return depth(a) - depth(b) })
	switch {
	case len(found) == 0:
		return "", fault.Damaged("the zip archive has no %s, so it is not a PyTorch checkpoint", pickleName)
	case len(found) > 1 && depth(found[0]) == depth(found[1]):
		return "", fault.Unsupported("the archive holds several checkpoints, in %s and %s; zip each by itself",
			fault.Quote(found[0]), fault.Quote(found[1]))
	}
	return found[0], nil
}

// findOptional returns the named member, or nil. Its absence changes how the file
// is read, so a member with nearly that name is checked for a damaged name.
func (c *checkpoint) findOptional(name string) (*zipfile.Entry, error) {
	name = c.folder + name
	if e := c.Find(name); e != nil {
		return e, nil
	}
	for i := range c.Entries {
		if e := &c.Entries[i]; nearlyEqual(e.Name, name) {
			if err := c.CheckName(e); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func nearlyEqual(a, b string) bool {
	differences := 0
	for i := 0; i < len(a) && len(a) == len(b); i++ {
		if a[i] != b[i] {
			differences++
		}
	}
	return 0 < differences && differences <= 4
}

func (c *checkpoint) readOrder() error {
	e, err := c.findOptional(orderName)
	if e == nil || e.Size == int64(len("little")) && e.CRC == crc32.ChecksumIEEE([]byte("little")) { // the directory says enough
		return err
	}
	s, err := c.Storage(e)
	var order []byte
	if err == nil && s.Size() <= int64(len("little")) {
		order, err = array.Contents(s)
	}
	c.order.Big = string(order) == "big"
	if err == nil && !c.order.Big && string(order) != "little" {
		err = fault.AtKey(fault.Damaged("the byte order is neither little nor big"), e.Name)
	}
	return err
}

// unpickle reads a pickle whose storages are in the given subfolder.
func (c *checkpoint) unpickle(e *zipfile.Entry, subfolder string) (any, error) {
	s, err := c.Storage(e)
	if err != nil {
		return nil, err
	}
	storages := &zipStorages{checkpoint: c, prefix: c.folder + subfolder, byEntry: make([]*torch.Storage, len(c.Entries))}
	v, err := c.loader.RunStorage(s, 0, storages.persistentLoad)
	return v, fault.AtKey(err, e.Name)
}

type zipStorages struct {
	*checkpoint
	prefix  string
	byEntry []*torch.Storage
	next    int
}

// find first tries the entry after the last one found, since PyTorch writes them in order.
func (z *zipStorages) find(key string) *zipfile.Entry {
	if z.next < len(z.Entries) {
		if rest, ok := strings.CutPrefix(z.Entries[z.next].Name, z.prefix); ok && rest == key {
			z.next++
			return &z.Entries[z.next-1]
		}
	}
	e := z.Find(z.prefix + key)
	if e != nil {
		z.next = max(z.next, int(e.Index)+1)
	}
	return e
}

// persistentLoad resolves the persistent id ("storage", class, key, location, count).
func (z *zipStorages) persistentLoad(v any) (any, error) {
	id, _ := v.(nested.Tuple)
	if len(id) != 5 || id[0] != "storage" {
		return nil, torch.BadID(v)
	}
	if _, err := torch.Key(id[2]); err != nil {
		return nil, err
	}
	key, ok := id[2].(string)
	if !ok {
		key = nested.Repr(id[2])
	}
	e := z.find(key)
	if e != nil && z.byEntry[e.Index] != nil {
		return z.byEntry[e.Index], nil
	}
	s, err := torch.NewStorage(z.loader, id[1], id[4])
	if err != nil {
		return nil, err
	}
	s.Order = z.order
	if s.Size() == 0 { // empty ones can share a key, and differ in type
		s.Bytes = storage.InMemory(nil, z.loader.Scope())
		return s, nil
	}
	switch {
	case e == nil:
		return nil, fault.Damaged("the storage %s is missing from the archive", fault.Quote(z.prefix+key))
	case e.Size < s.Size() || e.Size > s.Size() && !z.isScript:
		return nil, fault.Damaged("the storage %s has %d bytes, but the pickle says %d", fault.Quote(e.Name), e.Size, s.Size())
	}
	z.byEntry[e.Index] = s
	s.Bytes, err = z.Storage(e)
	return s, err
}

// withConstants adds the tensors that tracing or freezing took out of a
// TorchScript module's attributes, under the names that its code has for them.
func withConstants(root, constants any) any {
	module, _ := root.(*nested.Object)
	captured, _ := constants.(nested.Tuple)
	if module == nil || len(captured) == 0 {
		return root
	}
	named := new(nested.Dict)
	for i, constant := range captured {
		named.Set("c"+strconv.Itoa(i), constant)
	}
	if attributes, ok := module.State.(*nested.Dict); ok {
		attributes.Set("CONSTANTS", named)
	} else {
		module.DictItems = nested.NewDict(nested.Entry{Key: "CONSTANTS", Value: named})
	}
	return root
}
