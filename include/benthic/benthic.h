// benthic's C interface. docs/library.md is its manual, and lists the options.
//
// Text is UTF-8. A function that can fail returns a benthic_status, and sets its outputs to NULL if it does fail.
// Any thread may use any handle, except while another frees it. Handles may be freed in any order, and freeing NULL
// does nothing. Arguments are copied, unless a function says otherwise. A child of fork() is refused the use of its
// parent's models, agents and jobs.
//
// Later releases add functions, options, statuses, kinds of event, and members at the end of the structures that the
// library gives out. So never allocate or copy one of those, and pass over an event of a kind that you do not know.

#ifndef BENTHIC_BENTHIC_H
#define BENTHIC_BENTHIC_H

#include <stddef.h>
#include <stdint.h>

#define BENTHIC_API __attribute__((visibility("default")))

// In place of a text's size: it ends at its first zero byte.
#define BENTHIC_TERMINATED SIZE_MAX

#ifdef __cplusplus
extern "C" {
#endif

typedef struct benthic_model benthic_model;
typedef struct benthic_prompt benthic_prompt;
typedef struct benthic_conversation benthic_conversation;
typedef struct benthic_agent benthic_agent;
typedef struct benthic_job benthic_job;

typedef int32_t benthic_token;

// A list of these ends with a NULL name, and NULL is the empty list: {{"temperature", "0"}, {"stop", "\n"}, {NULL}}.
// A name that the function does not know is refused.
typedef struct benthic_option {
  const char* name;
  const char* value;
} benthic_option;

// Text that the library owns. `data` is never NULL, and a zero byte follows it.
typedef struct benthic_text {
  const char* data;
  size_t size;
} benthic_text;

// A piece of a message: text, or the bytes of a JPEG, PNG or WebP file. It is yours to allocate, and will not grow.
enum { BENTHIC_PART_TEXT = 1, BENTHIC_PART_IMAGE = 2 };
typedef struct benthic_part {
  int32_t type;
  const void* data;
  size_t size;  // a text's may be BENTHIC_TERMINATED
} benthic_part;

// Errors and notices

typedef int32_t benthic_status;
enum {
  BENTHIC_OK = 0,
  BENTHIC_INVALID_ARGUMENT = 1,
  BENTHIC_NOT_FOUND = 2,
  BENTHIC_MALFORMED = 3,    // a file, an image or a saved state is damaged
  BENTHIC_UNSUPPORTED = 4,  // it is sound, but uses something that this release lacks
  BENTHIC_CONTEXT_OVERFLOW = 5,
  BENTHIC_OUT_OF_MEMORY = 6,
  BENTHIC_IO = 7,
  BENTHIC_NETWORK = 8,
  BENTHIC_CANCELLED = 9,
  BENTHIC_BUSY = 10,  // the agent is in a run
  BENTHIC_INTERNAL = 11
};

// Such as "0.1.0".
BENTHIC_API const char* benthic_version(void);
// Such as "invalid_argument".
BENTHIC_API const char* benthic_status_name(benthic_status status);
// One line on this thread's latest failure, valid until its next.
BENTHIC_API const char* benthic_last_error(void);
// For the texts and tokens that functions allocate.
BENTHIC_API void benthic_free(void* memory);

// Notices tell of a choice made for you, such as a smaller context. They go to stderr unless the process has a handler.
// It is called from any thread, one at a time, and must not call the library.
typedef void (*benthic_notice_handler)(const char* line, void* user_data);
BENTHIC_API void benthic_set_notice_handler(benthic_notice_handler handler, void* user_data);

// Models

typedef struct benthic_facts {
  const char* architecture;
  uint64_t parameters;
  int32_t context_size;  // the tokens that a sequence can really have, given the options and the memory
  int32_t trained_context_size;
  int32_t vocabulary_size;  // the width of a row of logits
  int32_t hidden_size;
  int32_t input_embedding_size;  // the width of a row of input embeddings, which need not be hidden_size
  int32_t layers;
  int32_t has_chat_template;
  int32_t sees_images;  // a vision encoder is loaded
  const char* device;   // for people: what the model runs on
} benthic_facts;

// Hears, in bytes, of a download or a quantisation. Returns 0 to go on, and anything else to cancel the load.
typedef int32_t (*benthic_load_listener)(const char* task, uint64_t done, uint64_t total, void* user_data);

// `name` is a GGUF file, a safetensors folder or owner/repo[:QUANT]. `listener` may be NULL.
BENTHIC_API benthic_status benthic_model_load(const char* name, const benthic_option* options,
                                              benthic_load_listener listener, void* user_data, benthic_model** model);
// The model stays in memory until its agents and jobs are freed too.
BENTHIC_API void benthic_model_free(benthic_model* model);
// Valid for as long as the handle.
BENTHIC_API const benthic_facts* benthic_model_facts(const benthic_model* model);
// The most prompt tokens in one step. It changes the speed, never the output.
BENTHIC_API int32_t benthic_model_prefill_chunk(const benthic_model* model);
BENTHIC_API benthic_status benthic_model_set_prefill_chunk(benthic_model* model, int32_t tokens);
// Forgets the prompts that are cached in memory.
BENTHIC_API benthic_status benthic_model_clear_cache(benthic_model* model);

// Free the outputs of these three with benthic_free(). Text that is allocated has a zero byte after it.
BENTHIC_API benthic_status benthic_tokenize(const benthic_model* model, const char* text, size_t size,
                                            const benthic_option* options, benthic_token** tokens, size_t* count);
BENTHIC_API benthic_status benthic_detokenize(const benthic_model* model, const benthic_token* tokens, size_t count,
                                              char** text, size_t* size);
// The tokens that benthic_chat() would give the model.
BENTHIC_API benthic_status benthic_render(const benthic_model* model, const benthic_conversation* conversation,
                                          const benthic_option* options, benthic_token** tokens, size_t* count);

// Prompts: input with no template, made of parts in order. A job takes a copy.

BENTHIC_API benthic_status benthic_prompt_create(benthic_prompt** prompt);
BENTHIC_API void benthic_prompt_free(benthic_prompt* prompt);
// Text that comes first gets the model's BOS token, if it uses one.
BENTHIC_API benthic_status benthic_prompt_add_text(benthic_prompt* prompt, const char* text, size_t size,
                                                   const benthic_option* options);
BENTHIC_API benthic_status benthic_prompt_add_tokens(benthic_prompt* prompt, const benthic_token* tokens, size_t count);
// A JPEG, PNG or WebP file, with the tokens that open and close an image.
BENTHIC_API benthic_status benthic_prompt_add_image(benthic_prompt* prompt, const void* file, size_t size);
// [rows, width], in place of the embeddings of that many tokens. A job refuses any width but input_embedding_size.
BENTHIC_API benthic_status benthic_prompt_add_embeddings(benthic_prompt* prompt, const float* values, size_t rows,
                                                         size_t width, const benthic_option* options);

// Conversations: messages and tools for the model's template. Their text never becomes a control token.
// A job or an agent takes a copy.

BENTHIC_API benthic_status benthic_conversation_create(benthic_conversation** conversation);
// Reads what benthic_conversation_to_json() or `benthic agent` wrote, or a list of messages in OpenAI's form.
BENTHIC_API benthic_status benthic_conversation_from_json(const char* json, size_t size,
                                                          benthic_conversation** conversation);
// Free the text with benthic_free().
BENTHIC_API benthic_status benthic_conversation_to_json(const benthic_conversation* conversation, char** json,
                                                        size_t* size);
BENTHIC_API void benthic_conversation_free(benthic_conversation* conversation);
// `role` is "system", "user" or "assistant".
BENTHIC_API benthic_status benthic_conversation_add_text(benthic_conversation* conversation, const char* role,
                                                         const char* text, size_t size);
// One message, of text and images in any order.
BENTHIC_API benthic_status benthic_conversation_add_parts(benthic_conversation* conversation, const char* role,
                                                          const benthic_part* parts, size_t count);
// One message, such as the `json` of a benthic_message.
BENTHIC_API benthic_status benthic_conversation_add_json(benthic_conversation* conversation, const char* json,
                                                         size_t size);
// Answers a call that is in the conversation.
BENTHIC_API benthic_status benthic_conversation_add_tool_result(benthic_conversation* conversation, const char* call_id,
                                                                const char* text, size_t size);
BENTHIC_API benthic_status benthic_conversation_add_tool_result_parts(benthic_conversation* conversation,
                                                                      const char* call_id, const benthic_part* parts,
                                                                      size_t count);
// `parameters` is a JSON Schema, or NULL for none.
BENTHIC_API benthic_status benthic_conversation_add_tool(benthic_conversation* conversation, const char* name,
                                                         const char* description, const char* parameters,
                                                         const benthic_option* options);

// Jobs: work that runs in the background and is followed by its events. The jobs of a model are batched together.

typedef struct benthic_progress {
  int32_t total;   // tokens in the prompt
  int32_t reused;  // from the cache
  int32_t done;    // reused or computed
  double seconds;
} benthic_progress;

typedef struct benthic_call {
  benthic_text id;
  benthic_text name;
  benthic_text arguments;  // a JSON object; in an invalid call, as much as was written
} benthic_call;

typedef struct benthic_message {
  benthic_text text;
  benthic_text reasoning;
  const benthic_call* const* calls;
  size_t call_count;
  benthic_text json;
} benthic_message;

// Of a job, or of one reply in it.
typedef struct benthic_result {
  // answered, tool_calls, stop_string, max_tokens, context_full, cancelled, round_limit or repeating; or computed, for
  // a job that writes nothing.
  const char* finish;
  benthic_text text;
  const benthic_message* message;  // the last reply; never NULL, but empty if there was none
  const benthic_token* tokens;     // those that the last reply sampled, or those of a restored state
  size_t token_count;
  const float* logits;  // [logit_count / vocabulary_size, vocabulary_size]
  size_t logit_count;
  const void* state;
  size_t state_size;
  int32_t reused;    // prompt tokens that came from the cache
  int32_t computed;  // prompt tokens that went through the model
  int32_t generated;
  int32_t rounds;
  int32_t calls;
  int32_t invalid_calls;
  double seconds;
} benthic_result;

// With the members of benthic_event that each sets.
enum {
  BENTHIC_EVENT_PROGRESS = 1,      // progress
  BENTHIC_EVENT_REASONING = 2,     // text: the next piece, in whole characters
  BENTHIC_EVENT_TEXT = 3,          // text: the same, of the answer
  BENTHIC_EVENT_MESSAGE = 4,       // result: one finished reply
  BENTHIC_EVENT_TOOL_CALL = 5,     // call; an agent does not start it until the next event is asked for
  BENTHIC_EVENT_INVALID_CALL = 6,  // call; text: the problem
  BENTHIC_EVENT_TOOL_RESULT = 7,   // call, but no arguments; text: what the model reads; is_error; seconds; images
  BENTHIC_EVENT_DONE = 8,          // result; the last event
  BENTHIC_EVENT_RUN_TOOL = 9,   // call; ticket: run the tool, on any thread, and give benthic_job_answer() its result
  BENTHIC_EVENT_STOP_TOOL = 10  // ticket: that call has timed out or is cancelled, and needs no answer
};

typedef struct benthic_event {
  int32_t type;
  int32_t round;  // from 1
  benthic_text text;
  const benthic_progress* progress;
  const benthic_call* call;
  const benthic_result* result;
  uint64_t ticket;
  double seconds;
  int32_t is_error;
  int32_t images;  // how many the model sees
} benthic_event;

// Continues the prompt.
BENTHIC_API benthic_status benthic_generate(benthic_model* model, const benthic_prompt* prompt,
                                            const benthic_option* options, benthic_job** job);
// Writes the assistant's next message. Its calls, if any, are for you to run and to answer in the conversation.
BENTHIC_API benthic_status benthic_chat(benthic_model* model, const benthic_conversation* conversation,
                                        const benthic_option* options, benthic_job** job);
// The raw logits that follow the prompt's last token, or with the option "last", each of that many.
BENTHIC_API benthic_status benthic_logits(benthic_model* model, const benthic_prompt* prompt,
                                          const benthic_option* options, benthic_job** job);
// The model's state after the prompt, with the prompt's tokens, as bytes to keep. Images and embeddings are refused.
BENTHIC_API benthic_status benthic_save_state(benthic_model* model, const benthic_prompt* prompt,
                                              const benthic_option* options, benthic_job** job);
// Puts a saved state in the cache, where any input that starts with its tokens finds it. A damaged or foreign one fails
// the job and changes nothing. The bytes are not copied: keep them until the job has ended or is freed.
BENTHIC_API benthic_status benthic_restore_state(benthic_model* model, const void* state, size_t size,
                                                 const benthic_option* options, benthic_job** job);

// Waits for the next event, without limit if `milliseconds` is negative, and gives NULL if none came in time.
// An event is valid until the next is asked for, so one thread at a time should ask. The last one, or the job's
// failure, is given again however often you ask, and is valid until the job is freed.
BENTHIC_API benthic_status benthic_job_next(benthic_job* job, int32_t milliseconds, const benthic_event** event);
// Gives every remaining event to the listener, on this thread. `listener` and `result` may be NULL.
typedef void (*benthic_listener)(benthic_job* job, const benthic_event* event, void* user_data);
BENTHIC_API benthic_status benthic_job_wait(benthic_job* job, benthic_listener listener, void* user_data,
                                            const benthic_result** result);
// The result of a BENTHIC_EVENT_RUN_TOOL. An error goes to the model too. An answer that comes too late is dropped.
BENTHIC_API benthic_status benthic_job_answer(benthic_job* job, uint64_t ticket, const char* text, size_t size,
                                              int32_t is_error);
// The same with images. One that cannot be read makes the result an error, for the model to act on.
BENTHIC_API benthic_status benthic_job_answer_parts(benthic_job* job, uint64_t ticket, const benthic_part* parts,
                                                    size_t count);
// Returns at once. A job that writes then ends with what it has, and any other fails with BENTHIC_CANCELLED.
BENTHIC_API void benthic_job_cancel(benthic_job* job);
// Cancels the job, and waits for at most the model's current step.
BENTHIC_API void benthic_job_free(benthic_job* job);

// Agents: a conversation in which the model calls tools until it has an answer.

// `conversation` is the history to go on from, or NULL. The agent's own tools replace its tools.
BENTHIC_API benthic_status benthic_agent_create(benthic_model* model, const benthic_conversation* conversation,
                                                const benthic_option* options, benthic_agent** agent);
BENTHIC_API void benthic_agent_free(benthic_agent* agent);

// The rest give BENTHIC_BUSY until the agent's last job has ended or is freed.

// The tool's calls come as BENTHIC_EVENT_RUN_TOOL. `parameters` is a JSON Schema, or NULL for none.
BENTHIC_API benthic_status benthic_agent_add_tool(benthic_agent* agent, const char* name, const char* description,
                                                  const char* parameters, const benthic_option* options);
// Adds the task as the user's message. An empty one goes on with a conversation that lacks its answer.
BENTHIC_API benthic_status benthic_agent_run(benthic_agent* agent, const char* task, size_t size,
                                             const benthic_option* options, benthic_job** job);
BENTHIC_API benthic_status benthic_agent_run_parts(benthic_agent* agent, const benthic_part* parts, size_t count,
                                                   const benthic_option* options, benthic_job** job);
// A copy, for you to free.
BENTHIC_API benthic_status benthic_agent_conversation(benthic_agent* agent, benthic_conversation** conversation);

#ifdef __cplusplus
}
#endif

#endif
