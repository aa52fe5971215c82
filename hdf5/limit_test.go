package hdf5_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestTheLimitOnValuesGivesItsCure(t *testing.T) {
	refused := 0
	for _, path := range check.Must(filepath.Glob("../testdata/hdf5/*.h5")) {
		_, err := hdf5.Load(path, codec.WithLimits(codec.Limits{ExpansionRatio: 1, ExpandedBytes: 1}))
		if strings.Contains(fmt.Sprint(err), "bytes of values") {
			refused++
			cure, _ := errors.AsType[codec.Cure](err)
			check.Equal(t, cure, "codec.Limits.ExpansionRatio")
		}
	}
	if refused == 0 {
		t.Error("got no file that exceeds the limit, want some")
	}
}
