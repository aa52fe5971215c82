package record_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
)

// TestGuide takes the steps of docs/guide.md, which must show what they print.
func TestGuide(t *testing.T) {
	guide := strings.ReplaceAll(string(check.Must(os.ReadFile("../docs/guide.md"))), "\r", "")
	shows := func(printed any) {
		t.Helper()
		if text := "```text\n" + strings.TrimSuffix(fmt.Sprint(printed), "\n") + "\n```"; !strings.Contains(guide, text) {
			t.Errorf("the guide lacks\n%s", text)
		}
	}
	t.Chdir(fixtures)

	type Linear struct {
		Weight [][]float32
		Bias   []float32
	}
	type BatchNorm struct{ Weight, Bias, RunningMean, RunningVar []float32 }
	type Model struct {
		Body     []Linear
		Norm     BatchNorm
		Classify Linear
	}

	var m Model
	err := record.Load("last.ckpt", &m)
	shows(err)

	opts := []record.Option{record.TopLevelKey("state_dict"), record.Remap(`^module\.`, "")}
	err = record.Load("last.ckpt", &m, opts...)
	shows(err)

	opts = append(opts, record.CompactIndexes())
	{
		type Model struct {
			Body       []Linear
			Norm       BatchNorm
			Classifier struct {
				Weight [3][2]float32
			}
		}
		shows(record.Load("last.ckpt", new(Model), opts...))
	}
	{
		type Model struct {
			Body       []Linear
			Norm       BatchNorm
			Classifier struct {
				Weight [3][2]float32 `tensor:"weight,transpose"`
			}
		}
		var m Model
		var table strings.Builder
		err = record.Load("last.ckpt", &m, append(opts, record.Debug(&table))...)
		check.OK(t, err)
		check.Equal(t, m.Classifier.Weight, [3][2]float32{{0, 1.5}, {0.5, 2}, {1, 2.5}})
		shows(&table)
	}

	var args struct {
		LR     float64
		Hidden []int
		Seed   *int // nil for None
	}
	err = record.Load("last.ckpt", &args, record.TopLevelKey("args"))
	check.OK(t, err)
	check.Equal(t, args.Hidden, []int{3, 3})
}
