package textfile

import "github.com/tensorio/tensorio/codec"

// Traits implements [codec.TraitsProvider].
func (JSON) Traits() codec.Traits { return codec.Traits{Text: true, Nested: true} }

// Traits implements [codec.TraitsProvider].
func (JSONLines) Traits() codec.Traits { return JSON{}.Traits() }

// Traits implements [codec.TraitsProvider].
func (YAML) Traits() codec.Traits { return JSON{}.Traits() }

// Traits implements [codec.TraitsProvider].
func (Text) Traits() codec.Traits { return codec.Traits{Text: true, AnyContent: true} }
