//go:build !linux && !darwin

package sqlite

func freeBytes(string) (free uint64, known bool) { return 0, false }
