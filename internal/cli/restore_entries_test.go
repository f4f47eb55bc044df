package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestChosenEntriesComeBackOnceEachWhateverIsNewer(t *testing.T) {
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show, require: none}\n")
	e.Sh("mkdir -p show/d/sub; cd show; echo old > d/f; rm d/f; echo new > d/f; echo g > d/sub/g; rm -r d").Want(t, 0)
	for _, variable := range e.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Chdir(e.Dir)
	var out strings.Builder
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetOut(&out)
	cmd.SetErr(&out)

	bin := openTrash(cmd)
	named := func(path string) bool {
		return slices.Contains([]string{"f", "sub", "sub/g"}, strings.TrimPrefix(path, e.Path("show/d")+"/"))
	}
	entries := slices.Collect(bin.Matching(t.Context(), named))
	// The first is the newer f. What is left is a folder, a file in that, and the older f.
	testenv.Must(t, restoreEntries(cmd, bin, entries[1:], restoreOptions{}))
	if !strings.HasPrefix(out.String(), "Restored 2 files") {
		t.Error(out.String())
	}
	e.Sh("cat show/d/f show/d/sub/g").Want(t, 0, "old\ng\n")
}
