package record_test

import (
	"fmt"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
)

func TestAFrameLoadsIntoRows(t *testing.T) {
	var rows []struct {
		Int  int
		Text string
	}
	check.OK(t, record.Load(objectFiles+"pandas3.pkl", &rows, record.TopLevelKey("frame")))
	check.Equal(t, fmt.Sprint(rows), "[{1 x} {2 é} {3 }]")
}
