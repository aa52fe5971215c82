package checkpoint

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/origin"
)

// usualExtensions has those of each stem that Hugging Face's libraries load.
var usualExtensions = map[string][]string{
	ModelStem:              {"safetensors"},
	"pytorch_model":        {"bin"},
	"tf_model":             {"h5"},
	"flax_model":           {"msgpack"},
	AdapterStem:            {"safetensors", "bin"},
	DiffusersStem:          {"safetensors", "bin"},
	"diffusion_flax_model": {"msgpack"},
}

var (
	shardNumbers = regexp.MustCompile(`-\d+-of-\d+(\.\d+)?`)
	precision    = regexp.MustCompile(`^(fp|bf|f|float|bfloat)(16|32)$`)
)

// UsualWeights splits the usual name of a file of weights, a shard or an index. For any other name the stem is empty.
func UsualWeights(name string) (stem, variant string) {
	words := strings.Split(shardNumbers.ReplaceAllString(name, ""), ".")
	stem, words = words[0], words[1:]
	isExtension := func(word string) bool { return slices.Contains(usualExtensions[stem], word) }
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
// model in every format and precision. named is the file that its config points to, or empty.
// The files that a load looks for come first, so that removing them in order leaves no part of a model to load.
func (n Names) OlderThanFolder(named string, from *origin.Origin) ([]string, error) {
	pointed := NamesOf(n.Folder+named, nil)
	var old, variants, foreign []string
	for _, name := range n.list() {
		stem, variant := UsualWeights(name)
		switch {
		case name == "adapter_config.json" && n.stem != AdapterStem:
			return nil, fault.New(fs.ErrExist, "transformers would apply the adapter of %s to the new weights; move it, or save to another folder", fault.Quote(name))
		case named != "" && (name == named || pointed.isShard(name)):
			old = append(old, name)
		case stem == "", stem == AdapterStem && n.stem != AdapterStem:
		case stem != AdapterStem && n.stem == AdapterStem:
			return nil, errRivals([]string{name})
		case variant == "":
			old = append(old, name)
		case precision.MatchString(variant):
			variants = append(variants, name)
		default:
			foreign = append(foreign, name)
		}
	}
	if rivals := slices.DeleteFunc([]string{"refs/main", ".metadata", "__0.metadata"}, func(name string) bool { return !n.hasFile(name) }); len(rivals) > 0 {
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
	rank := func(name string) int { return len(shardNumbers.FindString(name)) }
	slices.SortStableFunc(old, func(a, b string) int { return rank(a) - rank(b) })
	return slices.DeleteFunc(old, func(name string) bool { return kept[name] && rank(name) > 0 }), nil
}
