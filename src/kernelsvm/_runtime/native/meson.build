# tier: [bytes in a vector, vector registers, compiler flags]
tiers = {'baseline': [16, 16, []]}
if host_machine.cpu_family() == 'x86_64'
  tiers += {
    'avx2': [32, 16, ['-mavx2', '-mfma']],
    'avx512': [64, 32, ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma']],
  }
elif host_machine.cpu_family() == 'aarch64'
  tiers += {'neon': [16, 32, []]}
endif

# Multiplications may fuse with additions, and square roots need not set errno, so both can be vector instructions.
arithmetic = [
  cpp.first_supported_argument('-ffp-contract=fast', '/clang:-ffp-contract=fast'),
  cpp.first_supported_argument('-fno-math-errno', '/clang:-fno-math-errno'),
]

tier_libraries = []
foreach name, tier : tiers
  tier_libraries += static_library(
    name,
    'primitives.cpp',
    cpp_args: [
      '-DTIER=' + name, '-DVECTOR_BYTES=@0@'.format(tier[0]), '-DVECTOR_REGISTERS=@0@'.format(tier[1]),
      tier[2], arithmetic,
    ],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

native = declare_dependency(
  sources: files('pool.cpp', 'tiers.cpp'),
  link_with: tier_libraries,
  dependencies: dependency('threads'),
)
