// Package crypt encrypts what a node stores, with AES-256-GCM.
//
// Invariant: no key and nonce are used together twice. Each run of a process derives a key
// of its own from a data key and 128 random bits, and counts its nonces in memory. So nothing
// on disk, be it truncated, copied or restored, decides the next nonce.
//
// # Keys
//
// The operator's master key encrypts only a [Keyring], which holds the random data keys of
// one data directory or one backup. To change the master key is to encrypt the keyring again.
// It then gains a data key, so that the old master key and an old copy of the keyring open
// nothing that is written later.
//
// # Boxes
//
// Data is cut into pieces of 4 KiB, and each becomes a box that can be opened alone. So a
// payload in the middle of a large entry is read without the rest. box.go has the layout.
//
// A nil *Keyring stands for a node with no master key. It writes clear files, and fails with
// ErrKey on encrypted ones. A keyring reads both kinds, so that encryption can be turned on
// for data that exists.
package crypt
