package hdf5file

import (
	"cmp"
	"slices"
	"strings"
)

// Link is a name in a group.
type Link struct {
	Name   string
	Target string // the path of a soft or an external link

	kind    int
	address int64  // of a hard link's object
	file    string // of an external link
	order   int64  // of creation, if the group tracks it
}

// The kinds of link.
const (
	hardLink     = 0
	softLink     = 1
	externalLink = 64
)

// Links returns a group's links in the order of their creation, if it tracks
// that, and otherwise by name. That is h5py's order.
func (o *Object) Links() ([]Link, error) {
	if o.byName != nil {
		return o.links, nil
	}
	if err := o.readLinks(""); err != nil {
		o.links = nil
		return nil, err
	}
	slices.SortFunc(o.links, inOrder)
	byName := make(map[string]int, len(o.links))
	for i, link := range o.links {
		byName[link.Name] = i
		if len(byName) == i {
			return nil, damaged("a group has two links named %.200q", link.Name)
		}
	}
	o.byName = byName
	return o.links, nil
}

// LinksNear returns the links whose names are stem, or go on from it with a dot. It reads less
// of a large group than Links, which cannot be called afterwards.
func (o *Object) LinksNear(stem string) ([]Link, error) {
	err := o.readLinks(stem)
	links := slices.DeleteFunc(o.links, func(link Link) bool { return link.Name != stem && !strings.HasPrefix(link.Name, stem+".") })
	o.links = nil
	slices.SortFunc(links, inOrder)
	return links, err
}

func inOrder(a, b Link) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.Name, b.Name))
}

func (o *Object) readLinks(stem string) error {
	const orderSize = 8
	f := o.file
	if m := o.first[symbolTableMessage]; m != nil {
		return o.readSymbolTable(f.cursor("a symbol table message", m.body), stem)
	}
	for _, m := range o.messages {
		if m.typ == linkMessage {
			if err := o.parseLink(m.body); err != nil {
				return err
			}
		}
	}
	return f.walkDense(o.open(linkInfoMessage, "a link info message"), orderSize, linkNameRecords, func(heap *fractalHeap, record *cursor) error {
		record.skip(4) // the name's hash
		body, err := heap.object(record.rest)
		if err != nil {
			return err
		}
		return o.parseLink(body)
	})
}

func (o *Object) parseLink(body []byte) error {
	const hasOrder, hasKind, hasCharset = 0x04, 0x08, 0x10
	c := o.file.cursor("a link message", body)
	if version := c.byte(); version != 1 {
		return c.unknownVersion(version)
	}
	var link Link
	flags := c.byte()
	if flags&hasKind != 0 {
		link.kind = c.byte()
	}
	if flags&hasOrder != 0 {
		link.order = c.number(8)
	}
	if flags&hasCharset != 0 {
		c.skip(1)
	}
	link.Name = string(c.take(c.number(1 << (flags & 3))))
	switch link.kind {
	case hardLink:
		link.address = c.address()
	case softLink:
		link.Target = string(c.take(c.number(2)))
	case externalLink:
		c.skip(3) // the length and the version
		link.file = c.text(1)
		link.Target = c.text(1)
	}
	return cmp.Or(c.err, o.addLink(link))
}

func (o *Object) addLink(link Link) error {
	o.links = append(o.links, link)
	return cmp.Or(o.file.budget.CheckMembers(int64(len(o.links))), o.file.budget.CountValues(1))
}

// Follow returns the object that one of o's links leads to. That is nil for a soft link
// that leads nowhere. A link to another file is an errors.ErrUnsupported.
func (o *Object) Follow(link Link) (*Object, error) {
	hops := 16 // as in the HDF5 library; it ends a loop of soft links
	return o.follow(link, &hops)
}

// Child is Follow for the link with the given name. It returns nil if there is none.
func (o *Object) Child(name string) (*Object, error) {
	return o.Follow(Link{kind: softLink, Target: name})
}

func (o *Object) follow(link Link, hops *int) (*Object, error) {
	switch link.kind {
	case hardLink:
		return o.file.Object(link.address)
	case softLink:
		*hops--
		return o.resolve(link.Target, hops)
	case externalLink:
		return nil, unsupported("it is an external link to %.200q in the file %.200q, which is not opened", link.Target, link.file)
	}
	return nil, unsupported("it is a user-defined link of type %d", link.kind)
}

func (o *Object) resolve(path string, hops *int) (at *Object, err error) {
	if err := o.file.Reserve(int64(len(path))); err != nil || *hops < 0 { // many links can lead through one long path
		return nil, err
	}
	at = o
	if strings.HasPrefix(path, "/") {
		at, err = o.file.Root()
	}
	for name := range strings.SplitSeq(path, "/") {
		if at == nil || err != nil {
			break
		}
		if name == "" || name == "." {
			continue
		}
		links, failed := at.Links()
		i, found := at.byName[name]
		if !found {
			return nil, failed
		}
		at, err = at.follow(links[i], hops)
	}
	return at, err
}
