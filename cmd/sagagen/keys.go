package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sagagen/sagagen/runtime/engine"
)

// keysVariable is not a flag, since other users of a machine can read a command line.
const keysVariable = "SAGAGEN_KEYS"

// addKeys gives cfg the codec of the keys in the environment, if there are any.
func addKeys(ctx context.Context, cfg *engine.Config) error {
	ring := new(keyring)
	for i, text := range strings.Fields(strings.ReplaceAll(os.Getenv(keysVariable), ",", " ")) {
		secret, err := base64.StdEncoding.DecodeString(text)
		codec, sizeErr := engine.Encrypt(secret)
		if err != nil || sizeErr != nil {
			return usagef("key %d of %s is not 32 bytes in base64", i+1, keysVariable)
		}
		ring.keys = append(ring.keys, &key{Codec: codec})
	}
	if len(ring.keys) == 0 {
		return nil
	}
	cfg.Codec = ring
	cfg.Hooks = append(cfg.Hooks, engine.Hooks{Attach: func(eng *engine.Engine) (func(), error) {
		ring.readNewest = func() (bool, error) { return readNewest(ctx, eng) }
		return nil, nil
	}})
	return nil
}

// keyring is a codec that writes only with a key that it has seen in use. A shell
// may hold the keys of another database, and one row under a key that the workers
// lack would keep them from its run for good.
type keyring struct {
	keys       []*key
	readNewest func() (found bool, err error)
}

type key struct {
	engine.Codec
	inUse atomic.Bool
}

func (r *keyring) Name() string { return r.keys[0].Name() }

func (r *keyring) Decode(stored []byte) (plain []byte, err error) {
	for _, k := range r.keys {
		if plain, err = k.Decode(stored); err == nil {
			k.inUse.Store(true)
			break
		}
	}
	return plain, err
}

func (r *keyring) Encode(plain []byte) ([]byte, error) {
	if k := r.inUse(); k != nil {
		return k.Encode(plain)
	}
	found, err := r.readNewest()
	switch k := r.inUse(); {
	case k != nil:
		return k.Encode(plain)
	case err != nil:
		return nil, fmt.Errorf("checking %s against the newest run: %w", keysVariable, err)
	case found:
		return nil, errors.New("no key of " + keysVariable + " is in use: the newest run is not encrypted. If the workers have no codec, unset it")
	}
	return r.keys[0].Encode(plain)
}

func (r *keyring) inUse() *key {
	for _, k := range r.keys {
		if k.inUse.Load() {
			return k
		}
	}
	return nil
}

func readNewest(ctx context.Context, eng *engine.Engine) (found bool, err error) {
	for run, err := range eng.Runs(ctx, engine.Filter{Limit: 1}) {
		if err == nil {
			_, err = eng.Describe(ctx, run.Workflow, run.ID)
		}
		return true, err
	}
	return false, nil
}
