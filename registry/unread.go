package registry

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/file/source"
)

// unread lists the formats that we know by their files' names and do not read.
var unread = []struct {
	name   func() *regexp.Regexp
	what   string
	wayOut string
}{
	{lazy.Regexp(`\.tflite$`), "a TFLite model", "read its tensors with tf.lite.Interpreter and save them with np.savez"},
	{
		lazy.Regexp(`\.data-\d+-of-\d+$|ckpt.*\.index$|^variables\.index$|^saved_model\.pb$`),
		"a TensorFlow checkpoint", "read it with tf.train.load_checkpoint and save it with np.savez",
	},
	{
		lazy.Regexp(`^(_CHECKPOINT_METADATA|_METADATA|manifest\.ocdbt)$`),
		"an Orbax checkpoint", "restore it with orbax.checkpoint and save it with safetensors.flax.save_file or pickle",
	},
	{
		lazy.Regexp(`\.msgpack$`),
		"a Flax msgpack file", "read it with flax.serialization.msgpack_restore and save it with pickle",
	},
}

// checkUnread returns an error if one of the names belongs to a format that is not read.
func checkUnread(names ...string) error {
	for _, format := range unread {
		if slices.ContainsFunc(names, func(name string) bool { return format.name().MatchString(filepath.Base(name)) }) {
			return fault.New(errors.Join(errors.ErrUnsupported, fault.ErrUnknownFormat), "this is %s, which is not read; in Python, %s", format.what, format.wayOut)
		}
	}
	return nil
}

// namingUnread explains a missing path that is the prefix of a TensorFlow checkpoint's files.
func namingUnread(open source.Input) source.Input {
	return func(in *source.Source) error {
		err := open(in)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, suffix := range []string{".index", ".data-00000-of-00001"} {
			name := filepath.Base(in.Name()) + suffix
			if unread := checkUnread(name); unread != nil {
				if _, missing := in.Sibling(name); missing == nil {
					return fmt.Errorf("%w, but there is %s: %w", err, fault.Quote(name), unread)
				}
			}
		}
		return err
	}
}

// checkUnreadFile is checkUnread for a file that starts with head, whose content may say more than its name.
func checkUnreadFile(name string, head []byte) error {
	switch {
	case bytes.HasPrefix(head[min(len(head), 4):], []byte("TFL3")):
		name = ".tflite"
	case isFlax(head):
		name = ".msgpack"
	case bytes.Contains(head, []byte("_CHECKPOINTABLE_OBJECT_GRAPH")):
		name = "variables.index"
	}
	return checkUnread(name)
}

// flaxArray matches what follows an array's shape in Flax's msgpack: the dtype's name, and binary data.
var flaxArray = lazy.Regexp(`(?s)(b?float(16|32|64)|u?int(8|16|32|64))\x{FFFD}`)

func isFlax(head []byte) bool {
	const smallMap, shortText = 0x80, 0xa0
	return len(head) > 2 && head[0]&0xf0 == smallMap && head[1]&0xe0 == shortText && flaxArray().Match(head)
}
