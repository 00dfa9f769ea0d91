package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bobbin-queue/bobbin/engine"
)

// makeFirstKey makes an operator's key, if the server has no key and has been given
// a file for the secret. A follower gets its keys from its server.
func (s *service) makeFirstKey() error {
	path := s.settings.FirstKeyFile
	if path == "" || s.node.HasKeys() || s.settings.Engine.Standby {
		return nil
	}
	operator, err := s.node.Account(engine.DefaultAccount)
	if err != nil {
		return err
	}
	// The file is made before the key, so that a bad path cannot leave the server with
	// a key that nobody has. An existing file is never replaced: it may hold the only
	// copy of another server's secret.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return s.settings.Blame("first-key-file", fmt.Errorf("the server has no key, and needs a new file for its first: %w", err))
	}
	key, secret, err := operator.CreateKey(engine.KeyInfo{Role: engine.RoleAdmin, Label: "first key"})
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(path))
	}
	s.node.Audit(engine.Act{API: "config", Action: "key.create", Outcome: engine.Done, Account: engine.DefaultAccount, Target: key.ID, Detail: "the first key"})
	if err := saveSecret(file, secret); err != nil {
		return fmt.Errorf("the secret of the first key could not be saved, so declare another key in the file of --config: %w", err)
	}
	s.log.Info().Str("key", key.ID).Str("file", path).Msg("made the first key, and saved its secret")
	return nil
}

// saveSecret closes the file, and returns once its name and its text are on disk.
func saveSecret(file *os.File, secret string) error {
	_, writeErr := fmt.Fprintln(file, secret)
	syncErr := file.Sync()
	if err := errors.Join(writeErr, syncErr, file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(file.Name()))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
