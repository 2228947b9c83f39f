"""Model-labelled texts for `wording.py`, by label. Each set has a task, for a system message."""

TUNED = {
    "Route the support ticket to a team.": {
        "billing": [
            "My card was debited 49 euros although I cancelled in May.",
            "Can I get a VAT invoice for the last quarter?",
            "Why did my monthly fee go up?",
        ],
        "technical": [
            "The export button does nothing since the update.",
            "Sync fails with a timeout on my laptop.",
            "The screen goes white when I open a report.",
        ],
        "account": [
            "I need to change the e-mail address on my profile.",
            "Please delete my user and all its data.",
            "I forgot my password and am locked out.",
        ],
        "shipping": [
            "The tracking page has said 'in transit' for nine days.",
            "Can you deliver to my office instead?",
            "The box arrived crushed and open.",
        ],
    },
    "Give the sentiment of the review.": {
        "positive": ["Works like a charm.", "Worth every penny.", "The staff could not be kinder."],
        "negative": ["It fell apart in a week.", "Cold food, slow service.", "I want a refund."],
        "neutral": ["It comes in a brown box.", "I bought it on Tuesday.", "It has two buttons."],
    },
    "Rate how urgent the message is.": {
        "low": [
            "No rush, but there is a typo in the footer.",
            "Some day a dark theme would be nice.",
            "Just curious which font you use.",
        ],
        "high": [
            "Production is down and no customer can pay!",
            "Water is pouring through the ceiling right now.",
            "Someone is in our admin account, help!",
        ],
    },
    "Name the topic of the headline.": {
        "politics": ["Senate rejects the budget bill", "Coalition talks collapse after the vote"],
        "sports": ["Late goal sends Porto to the final", "Kenyan runner breaks the record"],
        "business": ["Retailer's profit falls by a third", "Two airlines agree to merge"],
        "science": ["Telescope finds water on a far planet", "New fossil rewrites bird origins"],
        "entertainment": ["Sequel tops the box office", "Singer announces a world tour"],
    },
    "Give the intent of the command.": {
        "set_alarm": ["Wake me at six", "I have to be up by 7:15"],
        "play_music": ["Put on some jazz", "I want to hear the Beatles"],
        "get_weather": ["Do I need an umbrella?", "How cold is it outside?"],
        "send_message": ["Tell Sam I'm late", "Text mum happy birthday"],
        "other": ["Who painted the Mona Lisa?", "My cat is called Bob"],
    },
    "Decide whether the message is spam.": {
        "spam": [
            "You WON a free cruise, click here to claim!",
            "Cheap pills, no prescription, 90% off",
            "Dear friend, I need your bank details to send you $5m",
        ],
        "not spam": [
            "Are we still on for lunch tomorrow?",
            "Minutes of Monday's meeting are attached.",
            "Dad's train gets in at five.",
        ],
    },
}

HELD_OUT = {
    "Route the request to a department.": {
        "sales": [
            "What would 200 seats cost us?",
            "We'd like a demo before we buy.",
            "Is there a discount if we order for three years?",
        ],
        "bug": [
            "Saving a draft wipes the title.",
            "The total is wrong when I add a second item.",
            "It freezes whenever I rotate the phone.",
        ],
        "feature_request": [
            "It would be great to export to PDF.",
            "Please add keyboard shortcuts.",
            "Could you support calendars one day?",
        ],
        "refund": [
            "I want my money back for order 1182.",
            "I returned the shoes; when will I be repaid?",
            "Please reverse yesterday's payment.",
        ],
    },
    "Name the writer's emotion.": {
        "joy": ["I got the job!", "Best holiday of my life."],
        "sadness": ["I miss her every day.", "Our old dog died last night."],
        "anger": ["How dare they lie to me again!", "Stop touching my things, you idiot."],
        "fear": ["There is someone outside the window.", "I dread the results of the scan."],
        "surprise": ["Wait, you two are twins?!", "Wow, I never saw that coming."],
    },
    "Give the category of the expense.": {
        "groceries": ["Milk, eggs and apples at Lidl", "Weekly supermarket run"],
        "transport": ["Taxi to the airport", "Monthly bus pass"],
        "utilities": ["Electricity for March", "Water bill"],
        "health": ["Dentist, one filling", "Antibiotics from the pharmacy"],
        "leisure": ["Two cinema tickets", "Bowling with friends"],
        "rent": ["June payment to the landlord", "Flat 4B, monthly lease"],
    },
    "Name the room that the command is about.": {
        "kitchen": ["Preheat the oven", "Start the dishwasher"],
        "bathroom": ["Run the shower", "Warm the towel rail"],
        "garage": ["Charge the car", "Open up so I can park"],
        "bedroom": ["Dim the lamp by my pillow", "Turn on the electric blanket"],
        "garden": ["Water the lawn", "Start the mower"],
    },
    "Say what kind of sentence it is.": {
        "question": ["Where did you park?", "Is it far?", "Who called this morning?"],
        "complaint": ["This queue is a disgrace.", "My soup is cold.", "You overcharged me again."],
        "thanks": ["Much obliged for your help.", "Cheers, that fixed it.", "I'm so grateful."],
        "greeting": ["Good morning!", "Hi there.", "Hello everyone."],
    },
    "Name the language of the text.": {
        "English": ["The shop closes at nine.", "My brother plays the violin."],
        "Spanish": ["¿Dónde está la estación?", "Mañana vamos a la playa."],
        "German": ["Ich habe meinen Schlüssel verloren.", "Das Wetter ist heute schön."],
        "Italian": ["Vorrei un tavolo per due.", "Il treno è in ritardo."],
    },
    "Answer the question.": {
        "yes": ["Is water wet?", "Do bees make honey?", "Is seven more than two?"],
        "no": ["Do fish have legs?", "Is Rome in Japan?", "Is the sun cold?"],
    },
    "Decide whether the comment may be published.": {
        "safe": ["Thanks for the recipe!", "I disagree, but good point.", "Lovely photo."],
        "toxic": ["You are a worthless moron.", "Nobody wants you here, loser.", "Shut up, pig."],
    },
}

# Labels that differ in length and spelling, and so in how likely they are as words.
UNEVEN = {
    "Route the ticket.": {
        "billing": ["I was billed twice in June.", "The price on my invoice is wrong."],
        "technical support": ["The installer stops with error 12.", "My router keeps rebooting."],
        "account access": [
            "I cannot log in any more.",
            "Two-factor code never arrives, I am locked out.",
        ],
        "general question": ["What are your opening hours?", "Where is your company based?"],
    },
    "Give the action.": {
        "LIGHTS_ON": ["It is too dark in here", "Switch the lamp on"],
        "LIGHTS_OFF": ["Kill the lights", "Turn the lamp off"],
        "PLAY_MUSIC": ["Some Mozart please", "Play my running playlist"],
        "CALL": ["Phone the dentist", "Get Anna on the line"],
        "NONE": ["Nice weather today", "I like trains"],
    },
    "Rate the priority.": {
        "low": [
            "Whenever you have time, update my avatar.",
            "Tiny cosmetic glitch, ignore if busy.",
        ],
        "medium": [
            "The weekly report is slow, please look this week.",
            "One printer of three is jammed.",
        ],
        "high": ["All servers are down!", "Emergency: the data is being deleted right now."],
    },
    "Sort the e-mail.": {
        "Work": [
            "Please review the Q3 slides before the board meeting.",
            "Your timesheet is overdue.",
        ],
        "Personal": ["Grandma's birthday is on Sunday, bring cake!", "Miss you, call me tonight."],
        "Promotions & offers": [
            "50% off all shoes this weekend only",
            "Use code SAVE10 at checkout",
        ],
        "Travel": [
            "Your flight to Rome boards at 9:10.",
            "Hotel booking confirmed for two nights.",
        ],
    },
}
