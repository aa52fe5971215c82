package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
)

var (
	partPattern    = regexp.MustCompile(`-0*(\d+)-of-0*(\d+)\.`)
	archivePattern = regexp.MustCompile(`(?i)\.(zip|nemo|tgz|tar(\.\w+)?)$`)
)

// onlyFile returns the name of the folder's one file of tensors.
func (f *folder) onlyFile() (string, error) {
	names, err := f.dir.List()
	if errors.Is(err, errors.ErrUnsupported) && f.denied == nil {
		return "", fault.New(errors.Join(fault.ErrUnknownFormat, fs.ErrNotExist), "no model's weights were found under their usual names, "+
			"and the folder cannot be listed; name its file, or give codec.Member")
	}
	if err != nil {
		return "", cmp.Or(f.denied, err)
	}
	files := f.tensorFiles(names)
	variant := f.dir.Scope().Variant
	if variant != "" {
		ofVariant := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !strings.Contains(name, "."+variant+".") })
		if len(ofVariant) == 0 {
			return "", fault.New(fault.ErrNotFound, "there are no weights of the variant %s, only %s", fault.Quote(variant), quoteSome(names))
		}
		files = ofVariant
	}
	switch len(files) {
	case 1:
		return files[0], f.checkWhole(files[0])
	case 0:
		none := fault.New(fault.ErrUnknownFormat, "there is no model and no file of tensors in this folder, which has %s; "+
			"for a folder inside it or another file, give codec.Member", quoteSome(names))
		return "", cmp.Or(checkUnread(names...), none)
	}
	return "", fault.New(fault.ErrAmbiguous, "there are several files of tensors: %s; choose one with codec.Member", quoteSome(files))
}

// checkWhole refuses a shard whose index is missing, as after a download that broke off.
func (f *folder) checkWhole(name string) error {
	part := partPattern.FindStringSubmatch(name)
	if part == nil || part[2] == "1" || codec.TraitsOf(f.routeOf(name).format).ShardOption != nil {
		return nil
	}
	return fault.New(fault.ErrNotFound, "%s is one of %s shards, and the others and their index are missing; "+
		"to read it alone, give codec.Member", fault.Quote(name), part[2])
}

// tensorFiles counts a sharded checkpoint as its index, and a split file as its first part.
func (f *folder) tensorFiles(names []string) []string {
	hasIndex := slices.ContainsFunc(names, func(name string) bool { to := f.routeOf(name); return to.index && to.format != nil })
	var files, archives []string
	for _, name := range names {
		to := f.routeOf(name)
		traits := codec.TraitsOf(to.format)
		part := partPattern.FindStringSubmatch(name)
		switch {
		case strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/"):
		case name == "training_args.bin": // the settings of transformers' Trainer
		case to.format == nil && archivePattern.MatchString(name):
			archives = append(archives, name)
		case to.format == nil || traits.Text:
		case part != nil && hasIndex:
		case part != nil && traits.ShardOption != nil && part[1] != "1":
		default:
			files = append(files, name)
		}
	}
	if len(files) == 0 {
		return archives
	}
	return files
}

// quoteSome lists names for an error.
func quoteSome(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "nothing"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fault.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
