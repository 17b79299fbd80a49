// The wgmma instruction in each width: 8, and the multiples of 16 up to 256. An asm statement takes only literal
// operands, so they are spelled out.
#pragma once

// clang-format off
#define WGMMA_NAMES_8 "%3,%4,%5,%6"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ",%7,%8,%9,%10"
#define WGMMA_NAMES_32 WGMMA_NAMES_16 ",%11,%12,%13,%14,%15,%16,%17,%18"
#define WGMMA_NAMES_48 WGMMA_NAMES_32 ",%19,%20,%21,%22,%23,%24,%25,%26"
#define WGMMA_NAMES_64 WGMMA_NAMES_48 ",%27,%28,%29,%30,%31,%32,%33,%34"
#define WGMMA_NAMES_80 WGMMA_NAMES_64 ",%35,%36,%37,%38,%39,%40,%41,%42"
#define WGMMA_NAMES_96 WGMMA_NAMES_80 ",%43,%44,%45,%46,%47,%48,%49,%50"
#define WGMMA_NAMES_112 WGMMA_NAMES_96 ",%51,%52,%53,%54,%55,%56,%57,%58"
#define WGMMA_NAMES_128 WGMMA_NAMES_112 ",%59,%60,%61,%62,%63,%64,%65,%66"
#define WGMMA_NAMES_144 WGMMA_NAMES_128 ",%67,%68,%69,%70,%71,%72,%73,%74"
#define WGMMA_NAMES_160 WGMMA_NAMES_144 ",%75,%76,%77,%78,%79,%80,%81,%82"
#define WGMMA_NAMES_176 WGMMA_NAMES_160 ",%83,%84,%85,%86,%87,%88,%89,%90"
#define WGMMA_NAMES_192 WGMMA_NAMES_176 ",%91,%92,%93,%94,%95,%96,%97,%98"
#define WGMMA_NAMES_208 WGMMA_NAMES_192 ",%99,%100,%101,%102,%103,%104,%105,%106"
#define WGMMA_NAMES_224 WGMMA_NAMES_208 ",%107,%108,%109,%110,%111,%112,%113,%114"
#define WGMMA_NAMES_240 WGMMA_NAMES_224 ",%115,%116,%117,%118,%119,%120,%121,%122"
#define WGMMA_NAMES_256 WGMMA_NAMES_240 ",%123,%124,%125,%126,%127,%128,%129,%130"

#define WGMMA_FRAGMENT(i) "+f"(sums[i].x), "+f"(sums[i].y), "+f"(sums[i].z), "+f"(sums[i].w)
#define WGMMA_SUMS_8 WGMMA_FRAGMENT(0)
#define WGMMA_SUMS_16 WGMMA_SUMS_8, WGMMA_FRAGMENT(1)
#define WGMMA_SUMS_32 WGMMA_SUMS_16, WGMMA_FRAGMENT(2), WGMMA_FRAGMENT(3)
#define WGMMA_SUMS_48 WGMMA_SUMS_32, WGMMA_FRAGMENT(4), WGMMA_FRAGMENT(5)
#define WGMMA_SUMS_64 WGMMA_SUMS_48, WGMMA_FRAGMENT(6), WGMMA_FRAGMENT(7)
#define WGMMA_SUMS_80 WGMMA_SUMS_64, WGMMA_FRAGMENT(8), WGMMA_FRAGMENT(9)
#define WGMMA_SUMS_96 WGMMA_SUMS_80, WGMMA_FRAGMENT(10), WGMMA_FRAGMENT(11)
#define WGMMA_SUMS_112 WGMMA_SUMS_96, WGMMA_FRAGMENT(12), WGMMA_FRAGMENT(13)
#define WGMMA_SUMS_128 WGMMA_SUMS_112, WGMMA_FRAGMENT(14), WGMMA_FRAGMENT(15)
#define WGMMA_SUMS_144 WGMMA_SUMS_128, WGMMA_FRAGMENT(16), WGMMA_FRAGMENT(17)
#define WGMMA_SUMS_160 WGMMA_SUMS_144, WGMMA_FRAGMENT(18), WGMMA_FRAGMENT(19)
#define WGMMA_SUMS_176 WGMMA_SUMS_160, WGMMA_FRAGMENT(20), WGMMA_FRAGMENT(21)
#define WGMMA_SUMS_192 WGMMA_SUMS_176, WGMMA_FRAGMENT(22), WGMMA_FRAGMENT(23)
#define WGMMA_SUMS_208 WGMMA_SUMS_192, WGMMA_FRAGMENT(24), WGMMA_FRAGMENT(25)
#define WGMMA_SUMS_224 WGMMA_SUMS_208, WGMMA_FRAGMENT(26), WGMMA_FRAGMENT(27)
#define WGMMA_SUMS_240 WGMMA_SUMS_224, WGMMA_FRAGMENT(28), WGMMA_FRAGMENT(29)
#define WGMMA_SUMS_256 WGMMA_SUMS_240, WGMMA_FRAGMENT(30), WGMMA_FRAGMENT(31)

// TYPES and TRANSPOSES number the two operands that follow the sums.
#define WGMMA_WIDTH(WIDTH, TYPES, TRANSPOSES)                                                              \
  template <class Types, class Transposes>                                                                 \
  __device__ void wgmma(float4 (&sums)[WIDTH / 8], uint64 a, uint64 b, int accumulate) {                   \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #WIDTH          \
                 "%" #TYPES " {" WGMMA_NAMES_##WIDTH "}, %0, %1, p, 1, 1%" #TRANSPOSES "; }"               \
                 : "+l"(a), "+l"(b), "+r"(accumulate), WGMMA_SUMS_##WIDTH                                  \
                 : "C"(Types::kText), "C"(Transposes::kText));                                             \
  }
WGMMA_WIDTH(8, 7, 8) WGMMA_WIDTH(16, 11, 12) WGMMA_WIDTH(32, 19, 20) WGMMA_WIDTH(48, 27, 28)
WGMMA_WIDTH(64, 35, 36) WGMMA_WIDTH(80, 43, 44) WGMMA_WIDTH(96, 51, 52) WGMMA_WIDTH(112, 59, 60)
WGMMA_WIDTH(128, 67, 68) WGMMA_WIDTH(144, 75, 76) WGMMA_WIDTH(160, 83, 84) WGMMA_WIDTH(176, 91, 92)
WGMMA_WIDTH(192, 99, 100) WGMMA_WIDTH(208, 107, 108) WGMMA_WIDTH(224, 115, 116) WGMMA_WIDTH(240, 123, 124)
WGMMA_WIDTH(256, 131, 132)
