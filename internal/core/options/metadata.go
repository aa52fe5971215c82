package options

// AddedMetadata is the values of the option codec.WithMetadata, in order.
type AddedMetadata []any

// ConfigEncoder is how package record turns a struct into a model folder's config.
type ConfigEncoder func(v any) (any, error)
