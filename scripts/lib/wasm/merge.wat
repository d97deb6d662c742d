;; Puts a packed binary's streams back in order. pack.mjs explains the format, which starts at address 0.
;; JavaScript takes several times as long, since this loop runs once and is over before it is optimised.
(module
  (memory (export "memory") 0)
  ;; Writes from `$at` up to `$end`.
  (func (export "merge") (param $at i32) (param $end i32)
    (local $state i32) (local $cursor i32) (local $byte i32)
    (loop $next
      (local.set $cursor (i32.shl (i32.and (local.get $state) (i32.const 7)) (i32.const 2)))
      (local.set $byte (i32.load8_u (i32.load (local.get $cursor))))
      (i32.store (local.get $cursor) (i32.add (i32.load (local.get $cursor)) (i32.const 1)))
      (i32.store8 (local.get $at) (local.get $byte))
      (local.set $state
        (i32.load8_u offset=36 (i32.or (i32.shl (local.get $state) (i32.const 8)) (local.get $byte))))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))))
