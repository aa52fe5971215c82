package registry

import (
	"path/filepath"

	"github.com/tensorio/tensorio/internal/file/source"
)

// shardNames returns the shard of each tensor of an index.
func shardNames(index any) (names []string) {
	for _, value := range weightMap(index).All() {
		if name, ok := value.(string); ok && source.CheckSibling(name) == nil {
			names = append(names, filepath.Clean(name))
		}
	}
	return names
}
