package crypt

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

const keyringName = "keyring"

// Nothing in a directory can be read without its keyring, so that is stored twice.
var keyringCopies = []string{keyringName, keyringName + ".copy"}

var keyringFormat = disk.Format{Magic: "BOBBINKR", Version: 1}

// Load returns the keyring of a data directory, or a new one if it has none. It returns
// nil if there is no master key either. It changes nothing: Save must follow before
// anything that the keyring has encrypted is stored.
func (m MasterKeys) Load(files disk.FS, dir string) (*Keyring, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	var damage error
	for _, name := range keyringCopies {
		var stored Wrapped
		switch err := keyringFormat.Load(files, filepath.Join(dir, name), &stored); {
		case disk.IsDamage(err):
			damage = err
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		default:
			k, err := m.Unwrap(stored)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", dir, err)
			}
			return k, nil
		}
	}
	if damage != nil || m.Current == "" {
		return nil, damage
	}
	return extend(masterKey(m.Current), nil), nil
}

// Save writes each copy of the keyring that is missing, damaged or out of date.
func (k *Keyring) Save(files disk.FS, dir string) error {
	if k == nil {
		return nil
	}
	for _, name := range keyringCopies {
		var stored Wrapped
		path := filepath.Join(dir, name)
		if err := keyringFormat.Load(files, path, &stored); errors.Is(err, disk.ErrUnknownFormat) {
			return err
		} else if err == nil && reflect.DeepEqual(stored, k.wrapped) {
			continue
		}
		if err := keyringFormat.Save(files, path, k.wrapped); err != nil {
			return err
		}
	}
	// A process that was killed may have left a copy whose name is not durable yet.
	return files.SyncDir(dir)
}
