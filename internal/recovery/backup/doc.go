// Package backup proves that a backup restores, by reading files back from it,
// and reports what those drills showed.
//
// A backup is only ever read. No exit code or job log is trusted, and a drill
// that compared nothing fails. A difference is the backup's fault only if the
// live file was already in place, as it is now, when the backup was made.
package backup
