// Package origin records which files a load has read, so that a save of its
// values neither loses part of one nor shows it to more users.
package origin

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// Origin is the files of one load, or the loads that one save takes values from.
// It is safe for concurrent use.
type Origin struct {
	mu         sync.Mutex
	files      []fs.FileInfo
	passedOver string // what the files hold and the tree does not, or what the save leaves out
	format     string // whose metadata the load's files have, or that the save writes
	codes      error  // set if the load gives quantized weights undecoded
	pipeline   bool   // the load's files are in a pipeline's folders, or the save writes those
	loads      map[*Origin]bool
}

// AddFile notes a file that the load reads, if it is a regular file of this machine.
func (o *Origin) AddFile(info fs.FileInfo) {
	if !info.Mode().IsRegular() || !os.SameFile(info, info) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.files = append(o.files, info)
}

// PassOver notes that the files hold something that the tree does not, such as
// "its code". For a save, it notes what that leaves out of the tree.
func (o *Origin) PassOver(what string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.passedOver = cmp.Or(o.passedOver, what)
}

// NotePipeline notes that the load reads, or the save writes, the parts of a pipeline.
func (o *Origin) NotePipeline() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pipeline = true
}

// NoteCodes notes that the load gives codes and scales in place of weights. The error says how to get the weights.
func (o *Origin) NoteCodes(why error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.codes = why
}

// Codes returns what NoteCodes was given, or nil.
func (o *Origin) Codes() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.codes
}

// SetFormat names the format that a save writes, or whose metadata a load's files have. A save in another format loses that metadata.
func (o *Origin) SetFormat(format string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.format = format
}

// AddLoad notes that the save takes values from a load.
func (o *Origin) AddLoad(load *Origin) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.loads == nil {
		o.loads = map[*Origin]bool{}
	}
	o.loads[load] = true
}

// Loads returns how many loads the save takes values from.
func (o *Origin) Loads() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.loads)
}

// eachLoad visits the save's loads, each while it is locked.
func (o *Origin) eachLoad(visit func(*Origin)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for load := range o.loads {
		if load != o {
			load.mu.Lock()
			visit(load)
			load.mu.Unlock()
		}
	}
}

// Perm returns the permissions that all the save's sources have.
func (o *Origin) Perm() fs.FileMode {
	perm := fs.ModePerm
	o.eachLoad(func(load *Origin) {
		for _, file := range load.files {
			perm &= file.Mode()
		}
	})
	return perm
}

// Loss reports whether file is a source of the save and, if so, what of it
// the save would lose. That is "" if it would lose nothing.
func (o *Origin) Loss(file fs.FileInfo) (lost string, isSource bool) {
	// A new file may get the inode of a removed one, so the size and the time count too.
	same := func(read fs.FileInfo) bool {
		return os.SameFile(read, file) && read.Size() == file.Size() && read.ModTime().Equal(file.ModTime())
	}
	whole := false // the same file may be loaded twice, as for all of its values
	o.eachLoad(func(load *Origin) {
		if !slices.ContainsFunc(load.files, same) {
			return
		}
		isSource = true
		switch {
		case load.passedOver != "" || o.passedOver != "":
			lost = cmp.Or(load.passedOver, o.passedOver)
		case load.pipeline && !o.pipeline:
			lost = "the pipeline's division into folders"
		case load.format != "" && load.format != o.format:
			lost = "its " + load.format + " metadata"
		default:
			whole = true
		}
	})
	if whole {
		return "", true
	}
	return lost, isSource
}
