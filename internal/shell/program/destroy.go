package program

import (
	"slices"
	"strings"
)

// Destroyer returns the usual name of a program that can destroy files, or "" for any other.
func Destroyer(name string) string {
	switch name {
	case "rm", "mv", "shred", "unlink", "find", "rsync", "git":
		return name
	case "grm", "gmv", "gfind": // GNU's, on a system that has its own
		return name[1:]
	}
	return ""
}

// Rsync is a call of rsync that copies something.
type Rsync struct {
	Sources        []int
	Destination    int
	Deletes        bool // it removes from the destination what the sources lack
	RemovesSources bool
}

// ParseRsync reads rsync's arguments. It reports false for a call that changes nothing.
func ParseRsync(words []string) (Rsync, bool) {
	args := Parse("rsync", words)
	last := len(args.Operands) - 1
	if last < 1 || args.Has("-n", "--dry-run", "--list-only") {
		return Rsync{}, false
	}
	deletes := slices.ContainsFunc(args.Options, func(o Option) bool { return o.Name == "--del" || strings.HasPrefix(o.Name, "--delete") })
	return Rsync{args.Operands[:last], args.Operands[last], deletes, args.Has("--remove-source-files")}, true
}

// Git is a call of git.
type Git struct {
	Dirs       []int // the values of -C, in order
	Subcommand int   // the number of words if there is none
	// Cleans reports a git clean that asks nothing. It works on Paths, or on the working directory if there are none.
	Cleans bool
	Paths  []int
}

// ParseGit reads git's arguments.
func ParseGit(words []string) (g Git) {
	for ; g.Subcommand < len(words)-1 && strings.HasPrefix(words[g.Subcommand], "-"); g.Subcommand++ {
		switch words[g.Subcommand] {
		case "-C":
			g.Subcommand++
			g.Dirs = append(g.Dirs, g.Subcommand)
		case "-c":
			g.Subcommand++
		}
	}
	if g.Subcommand < len(words) && words[g.Subcommand] == "clean" {
		args := Parse("git clean", words[g.Subcommand+1:])
		g.Cleans = !args.Has("-n", "-i", "--dry-run", "--interactive")
		for _, i := range args.Operands {
			g.Paths = append(g.Paths, g.Subcommand+1+i)
		}
	}
	return g
}
