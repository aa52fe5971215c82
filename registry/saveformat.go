package registry

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// SaveFormat returns the format that [Save] would choose for path and opts, and
// reports whether it would write shards and an index. It touches no file.
func SaveFormat(path string, opts ...codec.Option) (format codec.Encoder, indexed bool, err error) {
	plan, err := standard().planSave(path, nil, opts)
	return plan.encoder, plan.shardSize > 0, fault.InFile(err, path)
}
