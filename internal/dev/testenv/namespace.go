package testenv

import "os/exec"

// sandbox leaves $1 the only writable place on disk, besides the coverage folder $3, and then runs the script $2.
const sandbox = `
mount --make-rprivate /
mount --bind "$1" "$1"
[ -z "$3" ] || mount --bind "$3" "$3"
findmnt -rno TARGET | while read -r point; do
	case $point in /proc | /proc/* | /sys | /sys/* | /dev | /dev/pts | "$1" | "$3") continue ;; esac
	mount -o remount,bind,ro "$point" 2>/dev/null || true
done
if [ -w / ]; then echo "cannot make / read-only" >&2; exit 99; fi
cd "$PWD"
exec sh -ec "$2"
`

// Namespace runs a script with sh -e as root, in a private mount namespace in
// which only Base can be written.
func (e *Env) Namespace(script string) Result {
	e.t.Helper()
	return e.Run("unshare", e.NamespaceArgs(script)...)
}

// NamespaceArgs returns the arguments of unshare for Namespace, for use with Start.
func (e *Env) NamespaceArgs(script string) []string {
	e.t.Helper()
	NeedRoot(e.t)
	Need(e.t, "unshare", "findmnt")
	if exec.Command("unshare", "-m", "true").Run() != nil {
		Unavailable(e.t, "mount namespaces are not allowed here")
	}
	return []string{"-m", "sh", "-ec", sandbox, "sh", e.Base, script, coverageDir}
}
