package engine

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// Codec transforms all that a run stores in its history and inbox: inputs,
// arguments, results, signals, states and error texts. Workflow names, ids,
// labels, keys, statuses and times stay readable, so that runs can be found.
// Its methods are called concurrently.
type Codec interface {
	// Name is stored with each row, and has 1 to 255 bytes. Rows with no codec can always be read.
	Name() string
	Encode(plain []byte) ([]byte, error)
	Decode(stored []byte) ([]byte, error)
}

// Encrypt returns a codec that encrypts and authenticates with AES-256-GCM.
// Each key is 32 random bytes. The first writes, and all of them read.
//
// To rotate, deploy the new key last in the list, then deploy it first. Keep
// the old one for as long as runs that were written with it are stored.
func Encrypt(keys ...[]byte) (Codec, error) {
	if len(keys) == 0 {
		return nil, errors.New("sagagen: Encrypt needs a key")
	}
	var c encryption
	for i, key := range keys {
		if len(key) != 32 {
			return nil, fmt.Errorf("sagagen: key %d has %d bytes, and must have 32", i+1, len(key))
		}
		id, err := hkdf.Expand(sha256.New, key, "sagagen key id", keyIDSize)
		if err != nil {
			return nil, err
		}
		c = append(c, encryptionKey{id, bytes.Clone(key)})
	}
	return c, nil
}

// An encrypted row is its key's id, a random salt, and the sealed bytes. Each
// row has a key of its own, derived from the salt, so a key never wears out.
const keyIDSize, saltSize = 6, 16

type encryptionKey struct{ id, secret []byte }

type encryption []encryptionKey

func (encryption) Name() string { return "aes1" }

var nonce [12]byte // Zero, since a derived key seals one row.

func (k encryptionKey) cipher(salt []byte) (cipher.AEAD, error) {
	key, err := hkdf.Expand(sha256.New, k.secret, "sagagen row "+string(salt), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

func (c encryption) Encode(plain []byte) ([]byte, error) {
	stored := make([]byte, keyIDSize+saltSize, keyIDSize+saltSize+len(plain)+16)
	copy(stored, c[0].id)
	_, _ = rand.Read(stored[keyIDSize:]) // It never fails.
	aead, err := c[0].cipher(stored[keyIDSize:])
	if err != nil {
		return nil, err
	}
	return aead.Seal(stored, nonce[:], plain, nil), nil
}

func (c encryption) Decode(stored []byte) ([]byte, error) {
	if len(stored) < keyIDSize+saltSize {
		return nil, errors.New("the row is cut short")
	}
	i := slices.IndexFunc(c, func(k encryptionKey) bool { return bytes.HasPrefix(stored, k.id) })
	if i < 0 {
		return nil, fmt.Errorf("the row was encrypted with key %x, which is not among those given to Encrypt", stored[:keyIDSize])
	}
	aead, err := c[i].cipher(stored[keyIDSize:][:saltSize])
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nonce[:], stored[keyIDSize+saltSize:], nil)
}
