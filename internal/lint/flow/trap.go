package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// The events that a trap can be set for. All signals count as one.
const (
	onExit   = "EXIT"
	onError  = "ERR"
	onReturn = "RETURN"
	onSignal = "signal"
)

func trapKinds() []string { return []string{onExit, onError, onReturn, onSignal} }

func (p *path) trap(c command) result {
	args := c.args
	if len(args) > 0 && args[0].flat() == "--" {
		args = args[1:]
	}
	if len(args) == 0 || args[0].flat() == "-p" || args[0].flat() == "-l" {
		return p.succeed()
	}
	var handler sym.Value
	if len(args) > 1 {
		if args[0].flat() != "-" {
			handler = sym.Lit(strconv.Itoa(len(p.handlers)))
			p.handlers = append(p.handlers, args[0])
		}
		args = args[1:]
	}
	for _, event := range flats(args) {
		switch kind := strings.ToUpper(event); {
		case kind == "0":
			p.set(slotTrap+onExit, handler)
		case slices.Contains(trapKinds(), kind):
			p.set(slotTrap+kind, handler)
		case kind != "DEBUG":
			p.set(slotTrap+onSignal, handler)
		}
	}
	return p.succeed()
}

// fire runs a trap, if it is set, and returns the state after it.
func (p *path) fire(kind string) *state {
	n, ok := p.index(slotTrap + kind)
	if !ok {
		return p.state()
	}
	entry := p.from
	p.set(slotTrap+kind, nil)
	r := p.evaluate(p.handlers[n])
	return p.merge(p.restore(r, entry, slotTrap+kind))
}

// interruptible notes that the shell waits for a program here, and so may be interrupted.
func (p *path) interruptible() {
	if p.hasAny(p.from, slotTrap+onExit, slotTrap+onSignal) {
		p.shell.interrupted = p.gather(p.shell.interrupted, p.state())
	}
}

// runTraps runs the traps of a shell that has ended, in all the states that they may find.
func (in *interpreter) runTraps(sh *shell) {
	last := &shell{outermost: true}
	in.within(func(s *scope) { s.shell, s.tested = last, false }, func() result {
		fire := func(kind string, states []*state) *state {
			states = slices.DeleteFunc(slices.Clone(states), func(st *state) bool { return !in.hasAny(st, slotTrap+kind) })
			return in.explore(in.join(states...), func(p *path) result { return result{ok: p.fire(kind)} }).ok
		}
		fire(onSignal, sh.interrupted)
		fire(onExit, slices.Concat(sh.trapped, last.trapped, sh.interrupted))
		return result{}
	})
}
