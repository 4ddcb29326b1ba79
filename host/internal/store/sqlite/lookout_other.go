//go:build !linux

package sqlite

func watchWrites(string) reports { return nil }
