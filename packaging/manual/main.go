// Manual writes rmguard's man pages and completion scripts under a share folder:
//
//	go run ./packaging/manual /usr/local/share
//
// It is a program of its own so that the binary, which starts on every rm, does not carry it.
// Everything comes from the command tree, and the output holds no date, so builds repeat.
package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmguard/rmguard/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual SHARE-FOLDER")
		os.Exit(2)
	}
	if err := writeAll(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func writeAll(share string) error {
	root := cli.Root()
	for shell, name := range map[string]string{
		"bash": "bash-completion/completions/rmguard",
		"zsh":  "zsh/site-functions/_rmguard",
		"fish": "fish/vendor_completions.d/rmguard.fish",
	} {
		var script bytes.Buffer
		if err := cli.WriteCompletion(&script, root, shell); err != nil {
			return err
		}
		if err := write(filepath.Join(share, name), script.Bytes()); err != nil {
			return err
		}
	}
	return writePages(filepath.Join(share, "man", "man1"), root)
}

func writePages(dir string, cmd *cobra.Command) error {
	for _, sub := range subcommands(cmd) {
		if err := writePages(dir, sub); err != nil {
			return err
		}
	}
	return write(filepath.Join(dir, pageName(cmd)+".1"), []byte(page(cmd)))
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// roff builds a page. Cobra's own generator reads help as Markdown, which eats the stars in globs.
type roff struct{ strings.Builder }

func subcommands(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func page(cmd *cobra.Command) string {
	var r roff
	fmt.Fprintf(&r, ".TH %s 1 \"\" \"rmguard %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(pageName(cmd)), cli.Version())
	r.section("NAME", pageName(cmd)+" - "+cmd.Short)
	synopsis := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		synopsis = cmd.CommandPath() + " COMMAND"
	}
	r.section("SYNOPSIS", synopsis)
	r.section("DESCRIPTION", cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.HasAvailableSubCommands() {
		r.section("COMMANDS", "")
		for _, sub := range subcommands(cmd) {
			r.item(pageName(sub)+"(1)", sub.Short)
		}
	}
	if cmd.HasAvailableFlags() {
		r.section("OPTIONS", "")
		cmd.Flags().VisitAll(r.flag)
	}
	if cmd.Example != "" {
		r.section("EXAMPLES", cmd.Example)
	}
	if cmd.HasParent() {
		r.section("SEE ALSO", pageName(cmd.Parent())+"(1)")
	} else {
		r.overview()
	}
	return r.String()
}

// overview holds what is true of every command.
func (r *roff) overview() {
	r.section("EXIT STATUS", "As rm or mv: that of the real command; 1 for a refusal or a cancel; 130 after Ctrl-C.\n\n"+
		"Other commands: 0 for fine, 1 for a finding or a refusal, 2 for bad usage or a job that could not be done.")
	r.section("FILES", "")
	r.item("/etc/rmguard/policy.yaml, /etc/rmguard/policy.d/*.yaml", "The machine's rules.")
	r.item("$XDG_CONFIG_HOME/rmguard/policy.yaml, $RMGUARD_POLICY", "A person's own rules. They add to the machine's, and cannot loosen them.")
	r.item(".rmguard", "In a protected tree: its trash and its log.")
	r.section("SEE ALSO", "rm(1), mv(1)")
}

// section fills ordinary paragraphs, and keeps the layout of indented lines.
func (r *roff) section(title, body string) {
	fmt.Fprintf(r, ".SH %s\n", title)
	verbatim := false
	for line := range strings.Lines(body) {
		line = strings.TrimRight(line, " \n")
		if line == "" {
			r.WriteString(".PP\n")
			continue
		}
		indented := line[0] == ' ' || line[0] == '\t'
		if indented && !verbatim {
			r.WriteString(".nf\n")
		} else if !indented && verbatim {
			r.WriteString(".fi\n")
		}
		verbatim = indented
		r.WriteString(escape(line) + "\n")
	}
	if verbatim {
		r.WriteString(".fi\n")
	}
}

func (r *roff) item(term, meaning string) {
	fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n%s\n", escape(term), escape(meaning))
}

func (r *roff) flag(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	term := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	r.item(term, usage)
}

// escape keeps a line from being read as a request, and its punctuation fit to paste into a shell.
func escape(line string) string {
	line = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", " ").Replace(line)
	if strings.HasPrefix(line, ".") {
		return `\&` + line
	}
	return line
}
