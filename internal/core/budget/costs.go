package budget

// Costs in memory, which count against Limits.Memory. Each is about how many bytes
// one such thing takes on a 64-bit machine. internal/test/safety compares them with real allocations.
const (
	// The tree.
	Item      = 16  // a slot in a list or a tuple
	Value     = 64  // a value, with its slot in a container
	Container = 64  // what a dict, a list or a set adds to Value
	Entry     = 80  // a dict's entry, with its place in the index
	DictIndex = 320 // the smallest index of a dict or a set
	Object    = 192 // a Python object
	Tensor    = 640 // an array and its storage, without axes and elements
	Axis      = 16  // a length and a stride

	// Reading.
	ArchiveMember = 256       // an entry of a zip or tar archive, with its place in the index
	TextByte      = 8         // one byte of text, while it is converted to another encoding
	YAMLNode      = 256       // a node of the YAML parser
	Coordinates   = 16        // the position of one value of a sparse tensor
	Time          = 24        // a time.Time
	HDF5Object    = 512       // the parsed header of a group or a dataset
	HDF5Chunk     = 32        // an entry in a dataset's index of chunks
	HDF5Span      = 32        // one axis of a selection
	CachedChunk   = 512       // the cache's record of a decoded chunk, without its bytes
	Inflater      = 400 << 10 // an inflater, with its tables and buffers

	// Walking and saving.
	WalkedContainer = 160  // what a walk records about a container
	SavedContainer  = 256  // the copy of a container, and the encoder's records of it
	SavedTensor     = 1024 // the same for a tensor
	SavedLeaf       = 512  // a leaf's entry in the header or the directory of a file
	SavedPathByte   = 3    // each byte of that leaf's path
	KeptLeaf        = 384  // a leaf that a comparison or a listing keeps
	KeptPathByte    = 2    // each byte of that leaf's path

	// Package record.
	KeyNode   = 224 // a node of the key space
	KeyUse    = 48  // the record that a key was used
	Placement = 160 // the planned assignment of a value to a field
	Problem   = 512 // a mismatch in the report, without its key
)

// Costs in time, which count against Limits.SharedValues. They bound the work that a small
// file can ask for by referring to one value many times. One unit is about one byte copied.
const (
	VisitWork   = 4   // visiting a value
	CopyWork    = 8   // copying an item of a list
	ItemWork    = 16  // hashing or storing an item, or making a list
	EntryWork   = 32  // adding an entry to a dict
	FieldWork   = 64  // describing a field of a record, or a component of a nested tensor
	TensorWork  = 400 // making a tensor
	ReplaceWork = 512 // making a tensor that replaces an object
	RevisitWork = 8   // measuring a value again because it is on a cycle

	KeyVisits          = 64  // how often record may match each key, by different fields and variants
	KeyBytesPerNode    = 128 // this many bytes of a long key cost as much as a node of the key space
	HashedBytesPerUnit = 16  // hashing is this much faster than a unit for each byte
	WorkPerInputByte   = 64  // what each byte of a pickle allows; far more than Python's own pickles need
)
