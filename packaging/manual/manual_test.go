package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmguard/rmguard/internal/cli"
	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// render formats a page as man would, and fails on any warning.
func render(t *testing.T, cmd *cobra.Command) string {
	t.Helper()
	testenv.Need(t, "groff")
	var warnings strings.Builder
	groff := exec.Command("groff", "-man", "-k", "-ww", "-Tutf8", "-P-cbou")
	groff.Stdin, groff.Stderr = strings.NewReader(page(cmd)), &warnings
	out, err := groff.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%s: %v\n%s", pageName(cmd), err, &warnings)
	}
	return string(out)
}

func TestEveryCommandHasACleanPageWithItsFlags(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		out := render(t, cmd)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(out, "--"+flag.Name) {
				t.Errorf("%s lacks --%s", pageName(cmd), flag.Name)
			}
		})
		for _, sub := range subcommands(cmd) {
			if !strings.Contains(out, pageName(sub)+"(1)") {
				t.Errorf("%s does not lead to %s", pageName(cmd), pageName(sub))
			}
			check(sub)
		}
	}
	check(cli.Root())
}

func TestHelpTextSurvivesRoff(t *testing.T) {
	lines := []string{".rmguard holds the trash", `  rm -r -f *  '~/a\nb' ^`, "'quoted' `word`"}
	out := render(t, &cobra.Command{Use: "x", Short: "Short", Long: strings.Join(lines, "\n")})
	for _, line := range lines {
		if !strings.Contains(out, line) {
			t.Errorf("%q is not in:\n%s", line, out)
		}
	}
}
