// Package docs_test runs the manual.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmguard/rmguard/internal/cli"
	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const readme = "../README.md"

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(data)
}

func eachPage(t *testing.T, test func(t *testing.T, path, page string)) {
	paths, _ := filepath.Glob("*.md")
	for _, path := range append(paths, readme) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			test(t, path, read(t, path))
		})
	}
}

func blocks(page, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestShellBlocksRun(t *testing.T) {
	testenv.Need(t, "bash")
	eachPage(t, func(t *testing.T, path, page string) {
		if script := strings.Join(blocks(page, "sh"), ""); script != "" && path != readme {
			testenv.New(t).Run("bash", "-exc", script).Want(t, 0)
		}
	})
}

func TestTheReadmeShowsTheRealPreview(t *testing.T) {
	page := read(t, readme)
	if got := blocks(page, "sh")[0]; got != "go run ./cmd/rmguard demo\ngo test ./...\n" {
		t.Fatalf("the README's commands are %q", got)
	}
	demo := testenv.New(t).Run("rmguard", "demo").Want(t, 0)
	// The figures and the paths differ from run to run; the words do not.
	phrases := regexp.MustCompile(`[A-Za-z]+(?: [a-z]+){2,}|(?m:^ [A-Z][a-z]+(?: [a-z]+)?  )`)
	facts, _, _ := strings.Cut(blocks(page, "text")[0], " > ")
	found := phrases.FindAllString(facts, -1)
	for _, phrase := range found {
		demo.Want(t, 0, strings.TrimSpace(phrase))
	}
	if len(found) < 10 {
		t.Errorf("the README's screen has only %q", found)
	}
}

func TestPoliciesAreValid(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		for _, block := range blocks(page, "yaml") {
			if !regexp.MustCompile(`(?m)^(protect|backups):`).MatchString(block) {
				continue
			}
			if !strings.Contains(block, "version: 1") {
				block = "version: 1\n" + block
			}
			if _, err := policy.Parse(path, []byte(block)); err != nil {
				t.Errorf("%v\nin:\n%s", err, block)
			}
		}
	})
}

func TestTranscriptsUseRealCommands(t *testing.T) {
	command := regexp.MustCompile(`(?m)^[$#] (?:sudo )?rmguard ([^#|>\n']*)`)
	eachPage(t, func(t *testing.T, _, page string) {
		for _, m := range command.FindAllStringSubmatch(strings.Join(blocks(page, "console"), ""), -1) {
			cmd, rest, err := cli.Root().Find(strings.Fields(m[1]))
			if err == nil {
				err = cmd.ParseFlags(rest)
			}
			if err != nil || cmd.HasSubCommands() {
				t.Errorf("rmguard %s: no such command or flag (%v)", m[1], err)
			}
		}
	})
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	page := read(t, "commands.md")
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Hidden || cmd.Name() == "completion" {
			return
		}
		if !strings.Contains(page, strings.TrimPrefix(cmd.CommandPath(), "rmguard ")) {
			t.Errorf("%s is missing", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && !strings.Contains(page, "--"+f.Name) {
				t.Errorf("%s --%s is missing", cmd.CommandPath(), f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(cli.Root())
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	notInAnchor := regexp.MustCompile("[^a-z0-9 \n#_-]")
	eachPage(t, func(t *testing.T, path, page string) {
		for _, m := range link.FindAllStringSubmatch(page, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if m[2] != "" {
				headings := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(read(t, target)), ""), " ", "-")
				if !strings.Contains(headings, "#-"+m[2]+"\n") {
					t.Errorf("%s has no heading for #%s", target, m[2])
				}
			}
		}
	})
}

func TestFilesCanBeRecoveredByHand(t *testing.T) {
	testenv.Need(t, "python3")
	if exec.Command("python3", "-c", "").Run() != nil {
		testenv.Unavailable(t, "python3 does not start")
	}
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/ts2, require: none}\n")
	e.Write("ts2/chars/rig.ma", "rig")
	e.Write("ts2/odd \xff\n\"name", "odd")
	before := testenv.Snapshot(t, e.Dir)
	e.Sh("rm -r ts2/*").Want(t, 0)
	recipe := strings.TrimPrefix(blocks(read(t, "formats.md"), "console")[0], "$ ")
	recipe = strings.NewReplacer("/show", e.Dir, "261224-093012-k7m2xq", "$(rmguard trash list | tail -n 1 | cut -d' ' -f1)").Replace(recipe)
	e.Sh("cd .rmguard/trash.*/*/in\n"+recipe).Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
}

func TestTheArchitecturePageNamesRealCode(t *testing.T) {
	page := read(t, "architecture.md")
	for _, m := range regexp.MustCompile("`((?:cmd|internal|policy|packaging)/[^`]+)`").FindAllStringSubmatch(page, -1) {
		if _, err := os.Stat("../" + m[1]); err != nil {
			t.Error(err)
		}
	}
	steps := regexp.MustCompile("(?m)^\\| \\d+ \\| `(?:(\\w+)\\.)?(\\w+)` \\| `(.+?)`").FindAllStringSubmatch(page, -1)
	for _, step := range steps {
		receiver, name, file := step[1], step[2], step[3]
		if receiver != "" {
			receiver += ") "
		}
		if !strings.Contains(read(t, "../"+file), receiver+name+"(") {
			t.Errorf("%s has no function for the step %s", file, step[0])
		}
	}
	if len(steps) == 0 {
		t.Error("the page has no steps of an rm")
	}
	wings, _ := filepath.Glob("../internal/*")
	for _, wing := range wings {
		if !strings.Contains(page, "| `"+strings.TrimPrefix(wing, "../")+"` |") {
			t.Errorf("%s is not in the table of wings", wing)
		}
	}
}
