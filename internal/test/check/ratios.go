package check

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

// ReportRatios has small and large work take turns, each with no memory to
// reuse, and reports the ratios of their best times and of their allocations.
func ReportRatios(b *testing.B, name string, small, large func()) {
	seconds, bytes := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{}
	for range 7 {
		for i, run := range []func(){small, large} {
			var before, after runtime.MemStats
			debug.FreeOSMemory()
			runtime.ReadMemStats(&before)
			start := time.Now()
			run()
			seconds[i] = min(seconds[i], time.Since(start).Seconds())
			runtime.ReadMemStats(&after)
			bytes[i] = float64(after.TotalAlloc - before.TotalAlloc)
		}
	}
	b.ReportMetric(seconds[1]/seconds[0], name+"-time-x")
	b.ReportMetric(bytes[1]/bytes[0], name+"-memory-x")
	b.ReportMetric(0, "ns/op")
}
