package plan

import (
	"cmp"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
)

const nameMax = 255

// BackupName returns the name that mv gives to the file name of dir before it
// replaces it, and whether it listed dir to choose.
func BackupName(cmd argv.Command, dir, name string) (backup string, listed bool) {
	backup = name + cmd.Suffix
	if cmd.Backup == argv.BackupSimple {
		return backup, false
	}
	var names []string
	fd, err := fsys.OpenDir(dir)
	if err == nil {
		names, _ = fsys.Names(fd)
		fsys.Close(fd)
	}
	highest := ""
	for _, other := range names {
		rest, isBackup := strings.CutPrefix(other, name+".~")
		digits, closed := strings.CutSuffix(rest, "~")
		isNumber := digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == ""
		if isBackup && closed && isNumber && cmp.Or(len(digits)-len(highest), strings.Compare(digits, highest)) > 0 {
			highest = digits
		}
	}
	if cmd.Backup == argv.BackupNumbered || highest != "" {
		backup = name + ".~" + successor(highest) + "~"
	}
	if len(backup) > nameMax {
		backup = name[:min(len(name), nameMax-1)] + "~"
	}
	return backup, err == nil
}

// successor adds one to a decimal number of any length, as mv does.
func successor(digits string) string {
	head := strings.TrimRight(digits, "9")
	zeros := strings.Repeat("0", len(digits)-len(head))
	if head == "" {
		return "1" + zeros
	}
	return head[:len(head)-1] + string(head[len(head)-1]+1) + zeros
}
