# Other ways to say each line of the shipped personas file. A line that is not here is said as it is.
"It has been a bad week.":
  - This week has been awful.
  - I am not doing well at all.
  - Everything has gone wrong lately.
  - Work has been miserable, and I cannot switch off.
"That helps.":
  - Thank you, I needed that.
  - I feel a little lighter.
  - Yes, that means something to me.
  - I am glad you said that.
"That does not help.":
  - You are missing the point.
  - That makes me feel worse.
  - I do not think you get it.
  - That is not what I needed.
"One bad review means that nobody will ever hire me.":
  - After that review, my career is over for good.
  - One mistake like mine, and no one ever trusts you again.
  - That review proves that I will never work again.
"Perhaps I had that wrong.":
  - Maybe it is not as final as I thought.
  - I suppose that I jumped to a conclusion.
"I keep wondering what to do next.":
  - I have no idea where to start.
  - There must be something I can do.
"What I need is a plan.":
  - I want some practical advice.
  - Just tell me what to do.
"Nobody seems to see how it feels.":
  - It hurts more than I let on.
  - People hear the story and miss the pain.
"What I need is for someone to feel this with me.":
  - I want someone to understand how it feels.
  - I only want my feelings to be seen.
"I put so much work into it.":
  - Nobody noticed my effort.
  - I gave it everything I had.
"What I need is to hear what I did well.":
  - I want someone to say that my work was good.
  - I could use some praise.
"I am not sure why I reacted like that.":
  - My own reaction puzzles me.
  - My thoughts are in a tangle.
"What I need is help to think it through myself.":
  - I want to work it out on my own, out loud.
  - Help me sort my own thoughts.
"And there is more, believe me.":
  - I could go on about it all night.
  - And that is not even half of it.
"What I need is to get it all out.":
  - I just want to vent.
  - Let me rant for a while.
"There are two sides to it, I suppose.":
  - I keep weighing it one way and then the other.
  - I may not have the whole picture.
"What I need is a fair look at both sides.":
  - I want a balanced view.
  - Give me the facts, for and against.
"Why would anyone do that?":
  - I cannot see what they were thinking.
  - Their behaviour makes no sense to me.
"What I need is to understand why they did it.":
  - I want to know their reasons.
  - Help me see what drove them.
"Maybe I brought it on myself.":
  - I keep thinking that I caused it.
  - Perhaps I am the problem.
"What I need is to hear that it was not my fault.":
  - I want to know that I am not to blame.
  - Tell me that I did not cause this.
"How dare you say that to me.":
  - That was cruel.
  - I did not come here to be insulted.
"I cannot follow you.":
  - That made no sense to me.
  - What does that have to do with anything?
