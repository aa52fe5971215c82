package record

import (
	"slices"
)

// attempt runs decode. If that finds problems, it undoes the plan and returns them.
func (p *planner) attempt(decode func()) []problem {
	before := p.plan
	decode()
	problems := slices.Clone(p.problems[len(before.problems):])
	if len(problems) > 0 {
		p.plan = before
	}
	return problems
}

// decodeOrDefault runs decode, whose problems stand only if no default converter takes n.
func (p *planner) decodeOrDefault(n *node, s slot, decode func()) {
	if problems := p.attempt(decode); len(problems) > 0 && !p.decodeByDefault(n, s) {
		p.problems = append(p.problems, problems...)
		p.markAllUsed(n, s, false)
	}
}

// standIn returns a node that holds value in place of what n holds, or nil after a problem.
func (p *planner) standIn(n *node, s slot, value any) *node {
	in, cost, err := n.StandIn(value, fileKey(n), p.scope)
	if err != nil {
		p.reject(n, s, err)
		p.workLeft = -1 // or each use of a shared value would run into the limit again
		return nil
	}
	p.workLeft -= cost
	p.markAllUsed(n, s, false)
	return in
}

func (p *planner) decodeAs(n *node, s slot, value any) {
	if in := p.standIn(n, s, value); in != nil {
		p.decode(in, s)
	}
}
