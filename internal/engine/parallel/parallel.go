// Package parallel spreads numbered jobs over goroutines.
package parallel

import "sync"

// Do runs job(0) to job(n-1) on at most workers goroutines, the caller's among
// them, and waits for them. The jobs start in their order. After a failure no
// later job starts, and the error is that of the first job, by number, that failed.
// A job's panic is raised again on the caller's goroutine, where it can be recovered.
func Do(workers, n int, job func(i int) error) error { return run(workers, n, false, job) }

// DoInRuns is Do, but each goroutine goes through a run of neighbouring jobs,
// and then takes half of the longest run that is left. Goroutines that took
// turns at the pieces of a file would defeat the system's read-ahead.
func DoInRuns(workers, n int, job func(i int) error) error { return run(workers, n, true, job) }

func run(workers, n int, inRuns bool, job func(i int) error) error {
	workers = min(workers, n)
	if workers <= 1 {
		for i := range n {
			if err := job(i); err != nil {
				return err
			}
		}
		return nil
	}
	q := &queue{runs: []span{{0, n}}, end: n}
	if inRuns {
		q.runs = make([]span, workers)
		for w := range workers {
			q.runs[w] = span{n / workers * w, n / workers * (w + 1)}
		}
		q.runs[workers-1].to = n
	}
	var running sync.WaitGroup
	for w := 1; w < workers; w++ {
		running.Go(func() { q.work(w%len(q.runs), job) })
	}
	q.work(0, job)
	running.Wait()
	if q.panicked != nil {
		panic(q.panicked)
	}
	return q.err
}

type span struct{ from, to int }

// queue holds the jobs that have not started.
type queue struct {
	mu       sync.Mutex
	runs     []span
	end      int // the number of the first job that failed, or of them all
	err      error
	panicked any
}

func (q *queue) work(own int, job func(i int) error) {
	defer func() {
		if v := recover(); v != nil {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.end = 0
			if q.panicked == nil {
				q.panicked = v
			}
		}
	}()
	for i, ok := q.next(own); ok; i, ok = q.next(own) {
		if err := job(i); err != nil {
			q.fail(i, err)
		}
	}
}

func (q *queue) next(own int) (int, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	left := func(s *span) int { return min(s.to, q.end) - s.from }
	mine := &q.runs[own]
	if left(mine) <= 0 {
		longest := mine
		for i := range q.runs {
			if left(&q.runs[i]) > left(longest) {
				longest = &q.runs[i]
			}
		}
		if left(longest) <= 0 {
			return 0, false
		}
		middle := longest.from + left(longest)/2
		*mine = span{middle, longest.to}
		longest.to = middle
	}
	mine.from++
	return mine.from - 1, true
}

func (q *queue) fail(i int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i < q.end {
		q.end = i
		q.err = err
	}
}
