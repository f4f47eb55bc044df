package act

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

type remover struct {
	*actor
	asksIfProtected bool // asks about write-protected files
	cwdGone         bool // the working directory has gone to the trash

	// Of the operand being worked on:
	contents *survey.Report
	device   uint64
}

func (r *remover) run() {
	operands := r.cmd.Operands
	if !r.confirmOnce() {
		return
	}
	effects := map[int]int{}
	for i, e := range r.plan.Effects {
		effects[e.Operand] = i
	}
	items := r.plannedItems()
	declared := slices.DeleteFunc(slices.Clone(items), func(it *trash.Item) bool { return it == nil })
	if !r.declare(declared, len(operands)) {
		return
	}
	for r.operand = 0; r.operand < len(operands) && r.ctx.Err() == nil; r.operand++ {
		var effect *plan.Effect
		var item *trash.Item
		r.contents = &survey.Report{}
		if i, ok := effects[r.operand]; ok {
			effect, item, r.contents = &r.plan.Effects[i], items[i], r.reports[i]
		}
		r.removeOperand(operands[r.operand], effect, item)
	}
}

// confirmOnce asks the question of rm -I, if it is due.
func (r *remover) confirmOnce() bool {
	n := len(r.cmd.Operands)
	if r.cmd.Prompt != argv.PromptOnce || (!r.cmd.Recursive && n <= 3) {
		return true
	}
	question := "remove " + strconv.Itoa(n) + " argument"
	if n != 1 {
		question += "s"
	}
	if r.cmd.Recursive {
		question += " recursively"
	}
	return r.ask(question)
}

// plannedItems returns an item for each effect that one rename should carry out, and nil for the others.
func (r *remover) plannedItems() []*trash.Item {
	items := make([]*trash.Item, len(r.plan.Effects))
	writable := map[string]bool{}
	for i, e := range r.plan.Effects {
		dir, _ := fsys.Split(e.Path)
		if _, known := writable[dir]; !known {
			writable[dir] = fsys.At(dir, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.W_OK|unix.X_OK) }) == nil
		}
		_, whole := r.reports[i].Whole(e.Stat)
		if e.Kind == plan.Remove && writable[dir] && (!e.Stat.IsDir() || (whole && r.cmd.Recursive && r.cmd.Prompt != argv.PromptAlways)) {
			items[i] = r.item(e.Path, e.Stat, r.reports[i].Tally)
		}
	}
	return items
}

func (r *remover) item(path string, st fsys.Stat, t survey.Tally) *trash.Item {
	it := r.journal.NewItem(trash.Removed, path, st)
	if st.IsDir() {
		it.Files, it.Bytes = t.Files, t.Bytes
	}
	return it
}

// removeOperand removes one operand. effect is nil if the plan foresaw that nothing would come of it.
func (r *remover) removeOperand(operand string, effect *plan.Effect, item *trash.Item) {
	shown := operand
	if bare := strings.TrimRight(operand, "/"); len(operand) > 2 && bare != operand {
		shown = bare + "/"
	}
	spelt := operand
	if r.cwdGone && operand != "" && operand[0] != '/' {
		// Relative names now lead into the trash, where the real rm's would lead nowhere or back out.
		if spelt = fsys.Join(r.plan.Cwd, operand); effect != nil && effect.Kind == plan.Remove {
			spelt = effect.Path
		}
	}
	st, err := fsys.Lstat(spelt)
	if err != nil {
		r.failRemove(shown, err)
		return
	}
	if st.IsDir() && !r.mayEnter(spelt, shown, st) {
		return
	}
	if effect == nil || !effect.Stat.Same(st) {
		r.failRemove(shown, errChanged)
		return
	}
	through := ""
	if effect.Kind == plan.Empty {
		through, spelt = spelt, effect.Path
	}
	dir, name := fsys.Split(spelt)
	if name == "" {
		name = "."
	}
	parent, err := openFolder(fsys.OpenPath(dir))
	if err != nil {
		r.failRemove(shown, err)
		return
	}
	defer fsys.Close(parent.fd)
	if now, err := fsys.LstatAt(parent.fd, name); err != nil || !now.Same(st) {
		r.failRemove(shown, cmp.Or(err, errChanged))
		return
	}
	r.device = st.Dev
	r.remove(entry{in: parent, name: name, shown: shown, path: effect.Path, stat: st, item: item, through: through})
}

// mayEnter applies the checks that rm makes on a directory named as an operand.
func (r *remover) mayEnter(spelt, shown string, st fsys.Stat) bool {
	_, name := fsys.Split(spelt)
	switch {
	case !r.cmd.Recursive && !r.cmd.Dir:
		r.failRemove(shown, unix.EISDIR)
	case !r.cmd.Recursive && !isEmpty(spelt+"/."):
		r.failRemove(shown, unix.ENOTEMPTY)
	case name == "." || name == "..":
		r.fail("refusing to remove '.' or '..' directory: skipping %s", r.quote(shown))
	case !r.cmd.Recursive && isLink(strings.TrimRight(spelt, "/")):
		r.failRemove(shown, linkRmdirError(spelt))
	case r.cmd.PreserveAll && !onDevice(spelt+"/..", st.Dev):
		r.fail("skipping %s, since it's on a different device", r.quote(shown))
		r.fail("and --preserve-root=all is in effect")
	default:
		return true
	}
	return false
}

func isEmpty(dir string) (empty bool) {
	_ = fsys.At(dir, func(fd int, rest string) (err error) {
		empty, err = reserved.IsEmptyAt(fd, rest)
		return err
	})
	return empty
}

func isLink(path string) bool {
	st, err := fsys.Lstat(path)
	return err == nil && st.IsLink()
}

func onDevice(path string, device uint64) bool {
	st, err := fsys.Lstat(path)
	return err == nil && st.Dev == device
}

// failRemove reports a failure to remove, and whether the entry is still in the way of its folder.
func (r *remover) failRemove(shown string, err error) bool {
	if r.ignores(err) {
		return false
	}
	if !r.deferOperand(err) {
		r.fail("cannot remove %s: %s", r.quote(shown), text.Cause(err))
	}
	return true
}

// ignores reports whether err says that a file is missing, and -f has been given.
func (r *remover) ignores(err error) bool {
	return r.cmd.Force && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR))
}
