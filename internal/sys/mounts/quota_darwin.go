package mounts

// quotasOn finds none: APFS has quotas only for whole volumes.
func quotasOn(Mount, uint32, uint32) []quota { return nil }
