#include "textflag.h"

// SPREAD fills a vector with the byte in AX.
#define SPREAD(vector) \
	IMULL  $0x01010101, AX \
	MOVL   AX, vector \
	PSHUFD $0, vector, vector

// PAIRS sets a bit in found for each of the 16 places from AX+offset that has the pair.
#define PAIRS(offset, found) \
	MOVOU    offset(SI)(AX*1), X3 \
	MOVOU    offset(DI)(AX*1), X4 \
	POR      X2, X4 \
	PCMPEQB  X0, X3 \
	PCMPEQB  X1, X4 \
	PAND     X4, X3 \
	PMOVMSKB X3, found

// func skipBlocks(rares, partners []byte, rare, partner, caseMask byte) int
TEXT ·skipBlocks(SB), NOSPLIT, $0-64
	MOVBLZX rare+48(FP), AX
	SPREAD(X0)
	MOVBLZX partner+49(FP), AX
	SPREAD(X1)
	MOVBLZX caseMask+50(FP), AX
	SPREAD(X2)
	MOVQ    rares_base+0(FP), SI
	MOVQ    partners_base+24(FP), DI
	MOVQ    rares_len+8(FP), CX
	ANDQ    $-32, CX
	MOVQ    $-32, AX

next:
	ADDQ $32, AX
	CMPQ AX, CX
	JEQ  done
	PAIRS(0, BX)
	PAIRS(16, DX)
	SHLL $16, DX
	ORL  DX, BX
	JZ   next
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+56(FP)
	RET
