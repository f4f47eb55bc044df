package policyfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const starterHead = `# An rmguard policy. Try it with:
#   rmguard policy check THIS-FILE
#   rmguard policy explain --policy THIS-FILE SOME-PATH
version: 1
protect:
`

const (
	starterAllow = `    # Nobody is asked about renaming their own files. Add temporary, and builds
    # may also clean up what they have just made: [renames, temporary]
`
	starterTrial = `    # A trial: nobody is asked or refused, and removals are still kept and logged.
    # Read "rmguard log" after a week, and then delete the next line.
`
	starterRequire = `    #
    # One of none, confirm, password, approval and deny. With none, nobody is
    # asked, and removals are still kept and logged: a safe first rollout.
    # require: confirm
`
	starterKeys = `    #
    # Shown to whoever is stopped.
    # reason: Live work. Ask before clearing anything.
    #
    # Deleted for good, unasked. Put quotes around a pattern that starts with a star.
    # scratch: [tmp, "*.bak"]
    #
    # Anyone may remove these unasked, but they are kept and logged.
    # disposable: [cache]
    #
    # How much of their own work a person may remove without being asked.
    # routine: {files: 50, size: 5GB, per: 10m}
    #
    # Accounts that run with no terminal, and so can never be asked.
    # unattended: {users: [farm], files: 100000, per: 1h}
    #
    # How long removed files can be brought back.
    # keep: 14d
    #
    # They are kept beside the folder where that is possible. A dot keeps them inside it.
    # trash: .
`
)

// Starter returns a commented policy with one rule for each folder. A name that exists is taken
// literally, and any other may be a glob. The rules of a trial ask nobody.
func Starter(folders []string, trial bool) (string, error) {
	var b strings.Builder
	b.WriteString(starterHead)
	for i, folder := range folders {
		glob, err := globFor(folder)
		if err != nil {
			return "", fmt.Errorf("cannot use %s: %s", text.Quote(folder), text.Cause(err))
		}
		if strings.ContainsFunc(glob, func(r rune) bool { return r > unicode.MaxASCII || strings.ContainsRune(` #:"'~`, r) }) {
			glob = strconv.Quote(glob)
		}
		explain := func(comment string) {
			if i == 0 {
				b.WriteString(comment)
			}
		}
		fmt.Fprintf(&b, "  - path: %s\n", glob)
		explain(starterAllow)
		b.WriteString("    allow: [renames]\n")
		if trial {
			explain(starterTrial)
			b.WriteString("    require: none\n")
		} else {
			explain(starterRequire)
		}
		explain(starterKeys)
	}
	if len(folders) == 0 {
		b.WriteString("  # - path: /show/*\n" + starterAllow + "    # allow: [renames]\n" + starterRequire + starterKeys)
	}
	return b.String(), nil
}

func globFor(folder string) (string, error) {
	if folder == "" {
		return "", os.ErrNotExist
	}
	if !fsys.Exists(folder) {
		// A glob or a folder of another machine: only the working directory is literal.
		if folder[0] == '/' || folder[0] == '~' {
			return folder, nil
		}
		cwd, err := os.Getwd()
		return filepath.Join(escapeGlob(cwd), folder), err
	}
	resolve := filepath.Abs
	if strings.Contains(folder, "..") {
		resolve = fsys.Resolve
	}
	path, err := resolve(folder)
	return escapeGlob(path), err
}

// escapeGlob makes a glob that matches path. What a policy cannot hold becomes "?".
func escapeGlob(path string) string {
	var b strings.Builder
	for i, r := range path {
		endsInSpace := unicode.IsSpace(r) && i+utf8.RuneLen(r) == len(path)
		seemsToSeparatePaths := (r == ' ' || r == ';') && strings.HasPrefix(strings.TrimPrefix(path[i+1:], "~"), "/")
		switch {
		case r == utf8.RuneError, unicode.IsControl(r), endsInSpace:
			r = '?'
		case strings.ContainsRune(`*?[]{},\$`, r), seemsToSeparatePaths:
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
