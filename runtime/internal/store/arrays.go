package store

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// sizeArrays has a pool's connections encode a bytea[] into a buffer of its exact size.
// pgx grows one element by element, which allocates five times the size of a group's rows.
func sizeArrays(c *pgxpool.Config) {
	then := c.AfterConnect
	c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if then != nil {
			if err := then(ctx, conn); err != nil {
				return err
			}
		}
		t, _ := conn.TypeMap().TypeForOID(pgtype.ByteaArrayOID)
		conn.TypeMap().RegisterType(&pgtype.Type{Name: t.Name, OID: t.OID, Codec: sizedArray{t.Codec}})
		return nil
	}
}

type sizedArray struct{ pgtype.Codec }

func (c sizedArray) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([][]byte); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

// Encode writes Postgres's binary array. A nil element is empty, which the statements treat as null.
func (sizedArray) Encode(value any, buf []byte) ([]byte, error) {
	rows := value.([][]byte)
	size := 256 + 64*len(rows) // Room for the statement's other parameters too.
	for _, row := range rows {
		size += len(row)
	}
	buf = slices.Grow(buf, size)
	// One dimension, no nulls, the elements' type, their number, and the first index.
	for _, n := range [...]int{1, 0, pgtype.ByteaOID, len(rows), 1} {
		buf = binary.BigEndian.AppendUint32(buf, uint32(n))
	}
	for _, row := range rows {
		buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(row))), row...)
	}
	return buf, nil
}
