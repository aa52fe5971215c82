package hdf5file

import (
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestImplicitIndexClaimsItsRoomToGrow(t *testing.T) {
	c := &chunked{
		Dataset: &Dataset{Dataspace: Dataspace{Shape: []int{1}, maxShape: []int64{1000}}, file: &File{size: 1000, claimed: 500}},
		layout:  dataLayout{index: implicitIndex},

		chunkShape: []int{1}, chunkSize: 1, grid: []int64{1},
	}
	check.Fails(t, c.read(0), codec.ErrDamaged, "overlap")
}
