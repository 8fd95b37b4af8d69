# The server's own objects, but for its clock and its epoll backend, which the simulation replaces. The files
# that decide who runs when are compiled again, so that each of their basic blocks calls the scheduler.
set(PREEMPTED "shard/(order|plan|ties)|server/pipeline/[a-z_]+|server/(waiters|watch|transaction|call|runner)")
string(APPEND PREEMPTED "|server/persistence/(journal|snapshot_walk)")
set(REPLACED "storage/base/clock|net/loop_epoll")

set(PREEMPTED_SOURCES ${CORE_SOURCES})
list(FILTER PREEMPTED_SOURCES INCLUDE REGEX "/(${PREEMPTED})\\.c$")
set_source_files_properties(${PREEMPTED_SOURCES} PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-pc)

file(GLOB SIMULATION_SOURCES CONFIGURE_DEPENDS *.c)
add_executable(simulation ${SIMULATION_SOURCES} ${PREEMPTED_SOURCES}
               "$<FILTER:$<TARGET_OBJECTS:core>,EXCLUDE,/(${PREEMPTED}|${REPLACED})\\.c\\.o$>")
add_dependencies(simulation core)
set_target_properties(simulation PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(simulation PRIVATE $<TARGET_PROPERTY:core,LINK_LIBRARIES>)
# Otherwise every child would look up the same symbols again.
target_link_options(simulation PRIVATE LINKER:-z,now)

foreach(function pthread_create pthread_detach pthread_setname_np pthread_mutex_lock pthread_cond_wait
                 pthread_cond_signal pthread_cond_broadcast sem_wait short_lock_take
                 spin_pause loop_wake order_new order_publish call_run)
  target_link_options(simulation PRIVATE LINKER:--wrap=${function})
endforeach()
