package registry

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
)

// reserved lists the names and extensions that have always been built in. Any
// other gives way to a program's own format, which may be older than ours.
var reserved = strings.Fields(`npy npz pth matfile safetensors pickle json jsonl yaml txt
	.npy .npz .pt .pth .pth.tar .bin .ckpt .mat .safetensors .pkl .pickle .json .jsonl .ndjson .yaml .yml .txt`)

// givesWay reports whether owner gives up a name or an extension to format.
func givesWay(owner, format codec.Codec, claim string) bool {
	return isBuiltIn(owner) && !isBuiltIn(format) && !slices.Contains(reserved, strings.ToLower(claim))
}

// isBuiltIn reports whether format's type is from one of this module's format packages.
func isBuiltIn(format codec.Codec) bool {
	module := path.Dir(reflect.TypeFor[Registry]().PkgPath())
	folder, name := path.Split(reflect.TypeOf(format).PkgPath())
	return (folder == module+"/" || folder == module+"/registry/internal/") && !strings.HasSuffix(name, "_test")
}
