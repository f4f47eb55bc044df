package plan

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
)

// Pair is one source of an mv and where it goes, both spelt as mv's messages spell them.
type Pair struct{ Source, Dest string }

// Pairs returns what cmd moves where, in the order of its operands, and the
// folder that they go into, if the command has one.
func Pairs(cmd argv.Command) (pairs []Pair, into string, err error) {
	b := newBuilder(cmd, "", nil)
	pairs, into = b.pairs()
	return pairs, into, b.err
}

func (b *builder) pairs() (pairs []Pair, into string) {
	cmd := b.Command
	sources, into := cmd.Operands, cmd.TargetDir
	if into == "" {
		sources, into = sources[:len(sources)-1], sources[len(sources)-1]
	}
	stat := fsys.Follow
	if cmd.NoFollow {
		stat = fsys.Lstat
	}
	b.refresh(into, true)
	st, err := stat(b.fromCwd(into))
	isFolder := b.check(into, err) && st.IsDir() && !cmd.NoTargetDir
	if !isFolder && (cmd.TargetDir != "" || len(sources) > 1) {
		return nil, ""
	}
	strip := func(operand string) string {
		if bare := strings.TrimRight(operand, "/"); cmd.StripSlashes && bare != "" {
			return bare
		}
		return operand
	}
	for _, source := range sources {
		if source = strip(source); !isFolder {
			return []Pair{{source, strip(into)}}, ""
		}
		_, name := fsys.Split(source)
		pairs = append(pairs, Pair{source, strings.TrimRight(into, "/") + "/" + name})
	}
	return pairs, into
}

// A mover plans one mv.
type mover struct {
	*builder
	intoFolder bool
	several    bool
	// arrived maps each destination so far to the file that the command puts there.
	arrived map[string]file
	// movedDirOrLink is set once a folder or a link has arrived, through which a later source might lead.
	movedDirOrLink bool
}

func (b *builder) mv() {
	pairs, into := b.pairs()
	m := mover{builder: b, intoFolder: into != "", several: len(pairs) > 1, arrived: map[string]file{}}
	b.withholdAmbiguous(len(pairs) == 0)
	for i, pair := range pairs {
		before := len(b.Effects)
		m.pair(i, pair)
		if slices.ContainsFunc(b.Effects[before:], func(e effect.Effect) bool { return len(e.Hits) > 0 }) {
			continue
		}
		// The destination counts even where it is vacant: a file may arrive there first.
		b.withhold(i, pair.Dest)
		if len(b.Effects) == before {
			b.withhold(i, pair.Source)
		}
		if suffix, hasEquals := strings.CutPrefix(b.Command.Suffix, "="); hasEquals {
			b.withhold(i, pair.Dest+suffix)
		}
	}
}

func (m *mover) pair(i int, pair Pair) {
	m.refresh(pair.Dest, true)
	to, ok := m.physicalPath(pair.Dest)
	if !ok {
		return
	}
	source, exists := m.find(pair.Source)
	if later, ok := m.findAfterMoves(pair.Source); ok && later.path != source.path {
		m.move(i, later, pair.Dest, to)
	}
	if exists {
		m.move(i, source, pair.Dest, to)
	}
}

func (m *mover) move(i int, source file, dest, to string) {
	cmd := m.Command
	old, exists := m.find(strings.TrimRight(dest, "/"))
	_, justArrived := m.arrived[to]
	if exists && !justArrived && m.leftAlone(source, old, dest) {
		return
	}
	m.add(effect.Move, source, to, i)
	added := &m.Effects[len(m.Effects)-1]
	nameInUse := exists && !justArrived && source.path != to
	added.Replaces = len(added.Hits) == 0 && nameInUse && !cmd.Exchange
	switch {
	case cmd.Exchange && exists:
		m.add(effect.Move, old, source.path, i)
	case cmd.Backup != argv.BackupNone && (exists || justArrived):
		m.backUp(i, old, dest, to)
	case exists && !justArrived:
		m.add(effect.Overwrite, old, "", i)
	}
	m.arrived[to] = source
	m.movedDirOrLink = m.movedDirOrLink || source.stat.IsDir() || source.stat.IsLink()
}

// leftAlone reports whether mv is sure to skip or refuse a source whose destination exists.
func (m *mover) leftAlone(source, old file, dest string) bool {
	cmd := m.Command
	switch {
	case cmd.Update == argv.UpdateNone || cmd.Update == argv.UpdateNoneFail:
		// A later -i or -f undoes --update=none in some releases, but never -n.
		return !cmd.Recent || cmd.Prompt == argv.PromptProtected
	case cmd.Exchange, cmd.Backup != argv.BackupNone:
		// Coreutils 9.1 can even back a file up in order to move it onto itself.
		return false
	case source.path == old.path:
		return true
	case source.stat.IsDir() != old.stat.IsDir():
		return true
	case source.stat.IsDir():
		return !m.mayBeEmpty(dest, old.path)
	}
	// When two skipped sources are one file, mv -u links their destinations together.
	repeated := m.several && (source.stat.Nlink > 1 || m.movedDirOrLink)
	return cmd.Update == argv.UpdateOlder && !source.stat.Mtime.After(old.stat.Mtime) && !repeated
}

func (m *mover) backUp(i int, old file, dest, to string) {
	dir, name := fsys.Split(dest)
	backup, listed := BackupName(m.Command, m.fromCwd(dir), name)
	if old.path != "" {
		physical, _ := fsys.Split(to)
		m.add(effect.Move, old, fsys.Join(physical, backup), i)
	}
	places := []string{fsys.Join(dir, backup)}
	if m.intoFolder && !listed {
		places = append(places, backup) // coreutils 9.1 makes this backup in the working directory
	}
	last := ""
	for _, place := range places {
		if f, ok := m.find(place); ok && f.path != last {
			m.add(effect.Overwrite, f, "", i)
			last = f.path
		} else if !ok {
			m.withhold(i, place)
		}
	}
}

const nameMax = 255

// BackupName returns the name that mv gives to the file name of dir before it
// replaces it, and whether it listed dir to choose.
func BackupName(cmd argv.Command, dir, name string) (backup string, listed bool) {
	backup = name + cmd.Suffix
	if cmd.Backup == argv.BackupSimple {
		return backup, false
	}
	var names []string
	fd, err := fsys.OpenDir(dir)
	if err == nil {
		names, _ = fsys.Names(fd)
		fsys.Close(fd)
	}
	highest := ""
	for _, other := range names {
		rest, isBackup := strings.CutPrefix(other, name+".~")
		digits, closed := strings.CutSuffix(rest, "~")
		isNumber := digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == ""
		if !isBackup || !closed || !isNumber {
			continue
		}
		if cmp.Or(len(digits)-len(highest), strings.Compare(digits, highest)) > 0 {
			highest = digits
		}
	}
	if cmd.Backup == argv.BackupNumbered || highest != "" {
		backup = name + ".~" + successor(highest) + "~"
	}
	if len(backup) > nameMax {
		backup = name[:min(len(name), nameMax-1)] + "~"
	}
	return backup, err == nil
}

// successor adds one to a decimal number of any length, as mv does.
func successor(digits string) string {
	head := strings.TrimRight(digits, "9")
	zeros := strings.Repeat("0", len(digits)-len(head))
	if head == "" {
		return "1" + zeros
	}
	return head[:len(head)-1] + string(head[len(head)-1]+1) + zeros
}

// findAfterMoves is find for the disk as it will be once the earlier sources
// have arrived. In "mv link d/link/f d" the second source is missing at first,
// and is a file behind the link by the time mv reaches it. The result is the
// file's present path.
func (m *mover) findAfterMoves(operand string) (file, bool) {
	if !m.movedDirOrLink || !strings.Contains(operand, "/") {
		return file{}, false
	}
	if m.Cwd == "" && operand[0] != '/' {
		return file{}, false
	}
	physical, err := fsys.FollowLinks(m.Cwd, operand, func(path, rest string) (string, error) {
		target, err := os.Readlink(m.currentPath(path))
		if !m.check(operand, err) || rest == "" {
			return "", nil
		}
		return target, nil
	})
	if err != nil {
		return file{}, false
	}
	return m.find(m.currentPath(physical))
}

// currentPath maps a path after the moves so far to where that file is now.
func (m *mover) currentPath(path string) string {
	for above := path; above != "/"; above, _ = fsys.Split(above) {
		if source, ok := m.arrived[above]; ok {
			return source.path + path[len(above):]
		}
	}
	return path
}
