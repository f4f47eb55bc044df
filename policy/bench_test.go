package policy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// BenchmarkFreePath is the policy's share of an rm outside every tree: load, then judge.
func BenchmarkFreePath(b *testing.B) {
	for _, c := range []struct {
		name, operand   string
		rules, operands int
	}{
		{"file", "free/file", 10, 1}, {"folder", "free", 10, 1}, {"1000-rules", "free/file", 1000, 1}, {"50000-operands", "free/file", 10, 50000},
	} {
		b.Run(c.name, func(b *testing.B) {
			entries, content := []string{"free/file"}, "version: 1\nprotect:\n"
			for i := range c.rules {
				entries = append(entries, fmt.Sprintf("show%d/ts2/", i))
				content += fmt.Sprintf("  - path: $D/show%d/*\n    scratch: [tmp, \"*.bak\"]\n", i)
			}
			dir := tree(b, entries...)
			testenv.Must(b, os.WriteFile(dir+"/p.yaml", []byte(strings.ReplaceAll(content, "$D", dir)), 0o644))
			operands := []string{dir + "/" + c.operand}
			for i := 1; i < c.operands; i++ {
				operands = append(operands, fmt.Sprint(operands[0], i))
			}
			b.ReportAllocs()
			for b.Loop() {
				p, err := loadIn(dir, "RMGUARD_POLICY", dir+"/p.yaml")
				testenv.Must(b, err)
				disk := p.OnDisk()
				for _, path := range operands {
					if len(disk.Hits(path)) > 0 {
						b.Fatal(path, " is guarded")
					}
				}
			}
		})
	}
}
