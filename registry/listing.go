package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/pickle"
)

var (
	partPattern    = lazy.Regexp(`-0*(\d+)-of-0*(\d+)\.`)
	numbersPattern = lazy.Regexp(`-\d+-of-\d+(\.\d+)?\.`)
	sidePattern    = lazy.Regexp(`^(.+)_\d{2,}\.npy(\.z)?$`)
	archivePattern = lazy.Regexp(`(?i)\.(zip|nemo|tgz|tar(\.\w+)?)$`)
)

// trainingArguments has the settings of transformers' Trainer, and no tensors.
const trainingArguments = "training_args.bin"

// onlyFile opens the folder's one file of tensors.
func (f *folder) onlyFile() (*source.Source, error) {
	names, err := f.dir.List()
	if err != nil {
		return nil, f.unlisted(err)
	}
	indexed, damage := f.indexed(names)
	files := f.tensorFiles(names, indexed)
	if len(files) == 0 && checkUnread(names...) == nil {
		if files, err = f.recognizedFiles(names); err != nil {
			return nil, err
		}
	}
	if variant := f.variant(); variant != "" {
		files = slices.DeleteFunc(files, func(name string) bool { return !isOfVariant(name, variant) })
		if len(files) == 0 {
			return nil, fault.New(fault.ErrNotFound, "there are no weights of the variant %s, only %s", fault.Quote(variant), checkpoint.QuoteSome(names))
		}
	}
	switch len(files) {
	case 1:
		if err := f.checkWhole(files); err != nil {
			return nil, err
		}
		return f.dir.Child(files[0])
	case 0:
		none := fault.New(fault.ErrUnknownFormat, "there is no model and no file of tensors in this folder, which has %s; "+
			"for a folder inside it or another file, give %w", checkpoint.QuoteSome(names), fault.Cure("codec.Member"))
		return nil, cmp.Or(checkUnread(names...), none)
	}
	several := fault.New(fault.ErrAmbiguous, "there are several files of tensors: %s; choose one with %w", checkpoint.QuoteSome(files), fault.Cure("codec.Member"))
	if damage != nil && slices.ContainsFunc(files, numbersPattern().MatchString) { // they may be the damaged index's shards
		return nil, damage
	}
	return nil, cmp.Or(f.checkWhole(files), several)
}

// holdsWeights reports whether the folder has a file of tensors, and of the variant if one is asked for.
func (f *folder) holdsWeights() bool {
	if in, _, err := f.findModel(); in != nil || err != nil {
		return true
	}
	names, _ := f.dir.List() // without a listing, only the usual names count
	return slices.ContainsFunc(f.tensorFiles(names, nil), func(name string) bool { return f.variant() == "" || isOfVariant(name, f.variant()) })
}

// unlisted returns the error for a folder that has no model under a usual name, and whose listing failed with err.
func (f *folder) unlisted(err error) error {
	none := "no model's weights were found under their usual names"
	if variant := f.variant(); variant != "" {
		none = "no weights of the variant " + fault.Quote(variant) + " were found under their usual names"
	}
	switch {
	case f.denied != nil:
		return fmt.Errorf("%s: %w", none, f.denied)
	case errors.Is(err, errors.ErrUnsupported):
		return fault.New(errors.Join(fault.ErrUnknownFormat, fs.ErrNotExist), "%s, and the folder cannot be listed; name its file, or give %w", none, fault.Cure("codec.Member"))
	case f.variant() != "":
		return fmt.Errorf("%s: %w", none, err)
	}
	return err
}

func isOfVariant(name, variant string) bool {
	return strings.Contains(partPattern().ReplaceAllString(path.Base(name), "."), "."+variant+".")
}

// checkWhole refuses shards that have no index and are not all there, as after a download that broke off.
func (f *folder) checkWhole(files []string) error {
	present := map[string]int{}
	for _, name := range files {
		present[partless(name)]++
	}
	for _, name := range files {
		part := partPattern().FindStringSubmatch(name)
		if part == nil || codec.TraitsOf(f.routeOf(name).format).ShardOption != nil {
			continue
		}
		total, _ := strconv.Atoi(part[2]) // too many digits give the largest int
		if n := present[partless(name)]; n < total {
			return fault.New(fault.ErrNotFound, "%s is one of %s shards, but the folder has only %d of them and no index; "+
				"to read it alone, give %w", fault.Quote(name), part[2], n, fault.Cure("codec.Member"))
		}
	}
	return nil
}

// tensorFiles counts a sharded checkpoint as its index, and a split file as its first part.
func (f *folder) tensorFiles(names []string, indexed map[string]bool) []string {
	split := map[string]bool{} // the split files seen so far, by their partless names
	var files, archives []string
	for _, name := range names {
		to := f.routeOf(name)
		traits := codec.TraitsOf(to.format)
		whole := partless(name)
		switch {
		case strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/"):
		case name == trainingArguments || f.isSideFile(name, files):
		case to.format == nil && archivePattern().MatchString(name):
			archives = append(archives, name)
		case to.format == nil || traits.Text:
		case !to.index && indexed[numberless(name)] || split[whole]:
		default:
			split[whole] = traits.ShardOption != nil
			files = append(files, name)
		}
	}
	if len(files) == 0 {
		return archives
	}
	return files
}

// isSideFile reports whether name is that of an array which an old joblib has put beside one of the files.
func (f *folder) isSideFile(name string, files []string) bool {
	side := sidePattern().FindStringSubmatch(name)
	return side != nil && f.routeOf(side[1]).format == (pickle.Codec{}) && slices.Contains(files, side[1])
}

// recognizedFiles returns the files whose extension is unknown and whose content is
// of a known format, such as AllenNLP's weights.th.
func (f *folder) recognizedFiles(names []string) (files []string, err error) {
	for _, name := range names {
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/") || f.routeOf(name).format != nil || f.isSpecial(name) {
			continue
		}
		_ = f.probe(name, func(in *source.Source) error { // a file that cannot be read has no known content
			if !in.IsFolder() && f.recognize(in, route{}) != nil {
				files = append(files, name)
			}
			return nil
		})
	}
	return files, f.dir.Scope().Canceled()
}

// isSpecial reports whether name is a pipe, a device or a socket, whose read may never end.
func (f *folder) isSpecial(name string) bool {
	if !f.dir.OnSystem() {
		return false
	}
	info, err := os.Stat(f.dir.Name() + string(os.PathSeparator) + name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// partless removes the part's number from a name, so that all parts of a split file give one name.
func partless(name string) string { return partPattern().ReplaceAllString(name, "-of-$2.") }

// numberless removes all shard numbers from a name, so that it also matches the shards that a killed save left.
func numberless(name string) string { return numbersPattern().ReplaceAllString(name, "-N.") }

// indexed returns the numberless names of the files that the folder's indexes list, and why one could not be read.
func (f *folder) indexed(names []string) (indexed map[string]bool, damage error) {
	indexed = map[string]bool{}
	for _, name := range names {
		if to := f.routeOf(name); to.index && to.format != nil {
			index, err := f.object(name)
			damage = cmp.Or(damage, err)
			for _, shard := range shardNames(index) {
				indexed[numberless(shard)] = true
			}
		}
	}
	return indexed, damage
}
