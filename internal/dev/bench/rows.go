package main

import (
	"fmt"
	"os"
	"time"
)

const (
	systemRm = "/bin/rm"
	large    = 100_000
)

type side = func() time.Duration

func (l *lab) rows(peer string) []row {
	rm := l.bin + "/rm"
	rows := []row{
		{"`rm -f file`, 10 rules, to GNU rm", "3.0", 1000, l.files(rm, 10, 1), l.files(systemRm, 10, 1)},
		{"The same with 1,000 rules, to 10 rules", "none", 100, l.files(rm, 1000, 1), l.files(rm, 10, 1)},
		{"`rm -f` of 50,000 operands, to GNU rm", "1.5", 11, l.files(rm, 10, 50_000), l.files(systemRm, 10, 50_000)},
		{"`rm -rf` of 100,000 unprotected files, to GNU rm", "1.05", 21, l.remove(rm, "free"), l.remove(systemRm, "free")},
		{"`rmguard check` of 100,000 files, to `du -s`", "0.8", 41, l.check, l.du},
		{"Guarded, unattended `rm -rf` of them, to GNU rm", "0.5", 11, l.trash, l.remove(systemRm, "farm")},
		{"Purge of them, to GNU `rm -rf`", "0.8", 11, l.purge, l.remove(systemRm, "farm")},
		{"First frame on 100,000 files, to 10 files", "flat", 41, l.firstFrame(large), l.firstFrame(10)},
		{"First frame on 1,000,000 files, to 100,000", "flat", 41, l.firstFrame(10 * large), l.firstFrame(large)},
		{"Undo of a folder of 100,000 files, to 10 files", "flat", 21, l.undo(large), l.undo(10)},
		{"Preview of 1,000,000 files, to 100,000", "12", 5, l.preview(10 * large), l.preview(large)},
		{"Guarded `mv` of 48,000 files to another file system, to GNU mv", "none", 5, l.cross(l.bin+"/mv", 48_000), l.cross("/bin/mv", 48_000)},
		{"The same, to 12,000 files", "4", 5, l.cross(l.bin+"/mv", 48_000), l.cross(l.bin+"/mv", 12_000)},
		{"Undo of that move, to GNU mv", "none", 5, l.crossBack(48_000), l.cross("/bin/mv", 48_000)},
	}
	if peer != "" {
		rows = append(rows, row{"`rm -f file` by the peer, to GNU rm", "none", 1000, l.files(peer, 10, 1), l.files(systemRm, 10, 1)})
	}
	return rows
}

func (l *lab) rmguard(args ...string) time.Duration {
	return l.time(0, l.command(10, l.bin+"/rmguard", args...))
}

// files removes n plain files that it names one by one.
func (l *lab) files(rm string, rules, n int) side {
	return func() time.Duration {
		args := []string{"-f"}
		for i := range n {
			args = append(args, fmt.Sprint("free/", i))
			must(os.WriteFile(l.path(args[i+1]), nil, 0o644))
		}
		defer l.wantGone(args[n])
		return l.time(0, l.command(rules, rm, args...))
	}
}

func (l *lab) wantGone(rel string) {
	if _, err := os.Lstat(l.path(rel)); err == nil {
		must(fmt.Errorf("%s was not removed", rel))
	}
}

func (l *lab) remove(rm, in string) side {
	return func() time.Duration {
		defer l.wantGone(in + "/tree")
		return l.time(0, l.command(10, rm, "-rf", l.tree(in+"/tree", large)))
	}
}

// show returns a protected tree of n files, which is made once.
func (l *lab) show(n int) string { return l.tree(fmt.Sprint("asks/", n), n) }

func (l *lab) check() time.Duration {
	return l.time(1, l.command(10, l.bin+"/rmguard", "check", "rm -rf "+l.show(large)))
}

func (l *lab) du() time.Duration { return l.time(0, l.command(10, "du", "-s", l.show(large))) }

func (l *lab) trash() time.Duration {
	defer l.rmguard("trash", "purge", "--all")
	return l.remove(l.bin+"/rm", "farm")()
}

// purge names the operation, so that root does not search the other trees for stores.
func (l *lab) purge() time.Duration {
	l.remove(l.bin+"/rm", "farm")()
	ids, err := os.ReadDir(l.path(fmt.Sprint("farm/.rmguard/", os.Getuid())))
	must(err)
	defer l.wantGone(fmt.Sprint("farm/.rmguard/", os.Getuid()))
	return l.rmguard("trash", "purge", ids[0].Name())
}

func (l *lab) undo(n int) side {
	return func() time.Duration {
		l.rmguard("rm", "-rf", l.tree(fmt.Sprint("farm/undo", n), n))
		return l.rmguard("undo")
	}
}

func (l *lab) firstFrame(n int) side {
	return func() time.Duration {
		elapsed, _ := l.until("cancel", l.command(10, l.bin+"/rm", "-rf", l.show(n)))
		return elapsed
	}
}

// preview waits for the share of the tree, which is shown when the count is done.
func (l *lab) preview(n int) side {
	return func() time.Duration {
		elapsed, peak := l.until("100%", l.command(10, l.bin+"/rm", "-rf", l.show(n)))
		l.peak = max(l.peak, peak)
		return elapsed
	}
}

// moveAcross moves n protected files to the file system of the binary, and returns how long that took.
func (l *lab) moveAcross(mv string, n int) time.Duration {
	var args []string
	for _, dir := range []string{l.path("farm/x"), l.bin + "/far"} {
		must(os.RemoveAll(dir))
		must(os.MkdirAll(dir, 0o755))
	}
	for i := range n {
		args = append(args, fmt.Sprint("farm/x/", i))
		must(os.WriteFile(l.path(args[i]), nil, 0o644))
	}
	defer l.wantGone(args[n-1])
	return l.time(0, l.command(10, mv, append(args, l.bin+"/far")...))
}

func (l *lab) cross(mv string, n int) side {
	return func() time.Duration {
		defer l.rmguard("trash", "purge", "--all")
		return l.moveAcross(mv, n)
	}
}

func (l *lab) crossBack(n int) side {
	return func() time.Duration {
		l.moveAcross(l.bin+"/mv", n)
		return l.rmguard("undo")
	}
}
