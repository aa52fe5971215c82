// Package fastai reads fastai's subclasses of torch.Tensor inside pickles.
package fastai

import (
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Resolver returns fastai's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if g.Module != "fastai.torch_core" && g.Module != "fastai2.torch_core" {
			return nil
		}
		switch g.Name {
		case "_rebuild_from_type":
			return torch.FromType(l, g)
		case "_fa_rebuild_tensor":
			return torch.ClassFirst(l, g, "_rebuild_tensor_v2")
		case "_fa_rebuild_qtensor":
			return torch.ClassFirst(l, g, "_rebuild_qtensor")
		}
		return nil
	}
}
