package textfile

import "github.com/tensorio/tensorio/codec"

// Traits implements [codec.Describer].
func (JSON) Traits() codec.Traits { return codec.Traits{Text: true, Nested: true} }

// Traits implements [codec.Describer].
func (JSONLines) Traits() codec.Traits { return JSON{}.Traits() }

// Traits implements [codec.Describer].
func (YAML) Traits() codec.Traits { return JSON{}.Traits() }

// Traits implements [codec.Describer].
func (Text) Traits() codec.Traits { return codec.Traits{Text: true, AnyContent: true} }
