/* BEGIN_TARGET and END_TARGET build the functions between them for the including file's TARGET. */
#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)

#if !defined(TARGET)
#define BEGIN_TARGET
#define END_TARGET
#elif defined(__clang__)
#define BEGIN_TARGET PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#elif defined(BF_X86)
/* GCC's generic tuning copies short rows with slow string instructions. */
#define BEGIN_TARGET PRAGMA(GCC target(TARGET, "tune=icelake-server"))
#define END_TARGET
#else
#define BEGIN_TARGET PRAGMA(GCC target(TARGET))
#define END_TARGET
#endif
