package crosscheck

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
)

// The pipes to and from peer.py. They serve one test at a time.
var (
	requests io.WriteCloser
	replies  *json.Decoder
)

func TestMain(m *testing.M) {
	peer, err := python.Command(context.Background(), "peer.py")
	if err != nil {
		log.Fatal(err)
	}
	peer.Stderr = os.Stderr
	requests, replies = check.Must(peer.StdinPipe()), json.NewDecoder(check.Must(peer.StdoutPipe()))
	if err := peer.Start(); err != nil {
		log.Fatal(err)
	}
	m.Run()
	requests.Close()
	if err := peer.Wait(); err != nil {
		log.Fatalf("peer.py: %v", err)
	}
}

// call runs a function of peer.py, and returns its description of a tree, if it gives one.
func call(t *testing.T, function string, args ...any) []string {
	t.Helper()
	check.OK(t, json.NewEncoder(requests).Encode(append([]any{function}, args...)))
	var reply struct {
		Result []string
		Error  string
	}
	if err := replies.Decode(&reply); err != nil {
		t.Fatalf("peer.py does not answer: %v", err)
	}
	if reply.Error != "" {
		t.Fatalf("%s: %s", function, reply.Error)
	}
	return reply.Result
}
