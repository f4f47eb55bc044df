// Package shellinit writes the start-up code for each shell.
//
// The code puts the folder of rm and mv links first on PATH and, in an
// interactive shell, marks each line as a job (see package job) and hands rm
// and mv the command as typed (see package typed).
// It can be loaded any number of times, prints nothing, writes no file, starts
// no process for ordinary commands, and never evaluates what was typed.
package shellinit

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

//go:embed hook.*
var hooks embed.FS

// maxLine is the longest line that is handed over. A longer one is no help in
// a preview, and would eat into the room for arguments.
const maxLine = 4096

// Shells returns the names that Script accepts.
func Shells() []string { return []string{"bash", "zsh", "tcsh", "fish"} }

// LinksDir returns where the links are installed for PREFIX/bin/rmguard.
func LinksDir(binary string) string {
	return filepath.Join(filepath.Dir(binary), "..", "libexec", "rmguard")
}

// Script returns the code for shell. An empty linksDir means LinksDir(binary).
func Script(shell, binary, linksDir string) (string, error) {
	hook, err := hooks.ReadFile("hook." + shell)
	if err != nil {
		return "", fmt.Errorf("no start-up code for %s: the shells are %s", text.Quote(shell), strings.Join(Shells(), ", "))
	}
	if linksDir == "" {
		linksDir = LinksDir(binary)
	}
	if linksDir, err = filepath.Abs(linksDir); err != nil {
		return "", err
	}
	if strings.ContainsAny(linksDir, ":\n") {
		return "", fmt.Errorf("%s cannot go on PATH: its name holds a colon or a newline", text.Quote(linksDir))
	}
	code := string(hook)
	if shell == "tcsh" {
		isComment := func(line string) bool { return strings.HasPrefix(line, "#") }
		code = strings.Join(slices.DeleteFunc(strings.SplitAfter(code, "\n"), isComment), "")
	}
	return strings.NewReplacer("@LINKS@", quote(shell, linksDir), "@LIMIT@", strconv.Itoa(maxLine)).Replace(code), nil
}

// quote differs from text.Quote, whose $'...' only bash and zsh can read.
func quote(shell, word string) string {
	escapes := []string{`'`, `'\''`}
	switch shell {
	case "fish":
		escapes = []string{`'`, `\'`, `\`, `\\`}
	case "tcsh":
		// Quotes do not stop history substitution, and backslash_quote changes what \ does in them.
		escapes = append(escapes, `!`, `'\!'`, `\`, `'\\'`)
	}
	return "'" + strings.NewReplacer(escapes...).Replace(word) + "'"
}
