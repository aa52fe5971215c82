package checkpoint

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/origin"
)

var (
	shardNumbers = lazy.Regexp(`-\d+-of-\d+(\.\d+)?`)
	precision    = lazy.Regexp(`^(fp|bf|f|float|bfloat)(16|32)$`)
)

// UsualWeights splits the usual name of a file of weights, a shard or an index. For any other name the stem is empty.
func UsualWeights(name string) (stem, variant string) {
	words := strings.Split(shardNumbers().ReplaceAllString(name, ""), ".")
	stem, words = words[0], words[1:]
	isExtension := func(word string) bool {
		is := func(m Model) bool { return m.Stem == stem && m.Extension == "."+word }
		return slices.ContainsFunc(Models, is) || slices.ContainsFunc(unreadModels, is)
	}
	if !slices.ContainsFunc(words, isExtension) {
		return "", ""
	}
	if last := words[len(words)-1]; !isExtension(last) && (last != "json" || !slices.Contains(words, "index")) {
		return "", ""
	}
	words = slices.DeleteFunc(words, func(word string) bool { return isExtension(word) || word == "index" || word == "json" })
	return stem, strings.Join(words, ".")
}

// OlderThanFolder returns the weights that a save of the whole model folder replaces: the folder's
// model in every format and precision.
// The files that a load looks for come first, so that removing them in order leaves no part of a model to load.
func (n Names) OlderThanFolder(from *origin.Origin) ([]string, error) {
	named := n.namedWeights()
	pointed := NamesOf(n.Folder+named, nil)
	var old, variants, foreign []string
	for _, name := range n.list() {
		stem, variant := UsualWeights(name)
		switch {
		case name == AdapterConfig && n.stem != AdapterStem:
			return nil, fault.New(fs.ErrExist, "transformers would apply the adapter of %s to the new weights; move it, or save to another folder", fault.Quote(name))
		case MayBeNamed(named) && (name == named || pointed.isShard(name)):
			old = append(old, name)
		case stem == "", stem == AdapterStem && n.stem != AdapterStem:
		case stem != AdapterStem && n.stem == AdapterStem:
			return nil, errRivals([]string{name})
		case variant == "":
			old = append(old, name)
		case precision().MatchString(variant):
			variants = append(variants, name)
		default:
			foreign = append(foreign, name)
		}
	}
	if rivals := slices.DeleteFunc(opensFirst(""), func(name string) bool { return !n.hasFile(name) }); len(rivals) > 0 {
		return nil, errRivals(rivals)
	}
	if len(foreign) > 0 {
		return nil, fault.New(fs.ErrExist, "%s would load as a variant of the new model, under its config; move that, or save to another folder", QuoteSome(foreign))
	}
	isRead := func(name string) bool { return IsSource(from, n.Folder+name) }
	if len(old) > 0 && slices.ContainsFunc(variants, isRead) && !slices.ContainsFunc(old, isRead) {
		return nil, errLoss(variants[0], "the weights that were not read, "+QuoteSome(old))
	}
	old = append(old, variants...)
	kept := n.listedBy(n.otherIndexes(old)...)
	rank := func(name string) int { return len(shardNumbers().FindString(name)) }
	slices.SortStableFunc(old, func(a, b string) int { return rank(a) - rank(b) })
	return slices.DeleteFunc(old, func(name string) bool { return kept[name] && rank(name) > 0 }), nil
}
