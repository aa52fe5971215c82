package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tensorio/tensorio/internal/test/check"
)

func TestDrawsLateAndErases(t *testing.T) {
	var screen strings.Builder
	clock := time.Unix(0, 0)
	b := &Bar{out: &screen, columns: func() int { return 71 }, now: func() time.Time { return clock }}
	b.Begin("reading", 4096)
	b.Report(512, 1024)
	check.Equal(t, screen.String(), "")

	clock = clock.Add(time.Second)
	b.Advance(1024)
	b.Report(1024, 3072)
	b.Report(2048, 3072) // too soon after the last
	const drawn = "reading [=====      ]  50%  2.0 KiB of 4.0 KiB  2.0 KiB/s"
	check.Equal(t, screen.String(), "\r"+drawn)

	screen.Reset()
	fmt.Fprint(b.Beside(&screen), "result")
	b.End()
	check.Equal(t, screen.String(), "\r"+strings.Repeat(" ", len(drawn)+2)+"\rresult")
}
