package codec

import "github.com/tensorio/tensorio/internal/core/fault"

// Cure is the option or the type that an error tells the caller to use or change, as Go
// spells it: "codec.TensorsOnly", "codec.Limits.Depth". A program finds it with errors.As,
// to tell its own users which of its settings that is. A format gives one to [Errorf] for a %w.
type Cure = fault.Cure
