package plan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/parse/argv"
)

func TestNumberedBackupsCountOn(t *testing.T) {
	for present, want := range map[string]string{
		"": "1", "1 2": "3", "9": "10", "9 10": "11", "199 1x 0300 +400": "200", "99999999999999999999": "100000000000000000000",
	} {
		dir := t.TempDir()
		for number := range strings.FieldsSeq(present) {
			testenv.Must(t, os.WriteFile(filepath.Join(dir, "f.~"+number+"~"), nil, 0o644))
		}
		if got, _ := plan.BackupName(argv.Command{Backup: argv.BackupNumbered}, dir, "f"); got != "f.~"+want+"~" {
			t.Errorf("after %q comes %q, want number %s", present, got, want)
		}
	}
}
